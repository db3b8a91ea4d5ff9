"""The places where a store can keep its bytes: a folder or an S3 bucket."""
