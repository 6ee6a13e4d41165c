"""The logs and CloudWatch metrics of a deployment, written with AWS Lambda Powertools."""
