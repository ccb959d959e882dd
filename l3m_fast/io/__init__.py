"""Where records come from and where answers go: files, feeds and Kafka topics."""
