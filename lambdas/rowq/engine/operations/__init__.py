"""The API's operations, each written once for standard and FIFO queues."""
