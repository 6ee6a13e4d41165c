"""The price model: what AWS bills for, at what prices, and an estimate of a month."""
