"""What the workers store in Kafka, and how state from an earlier release is upgraded."""
