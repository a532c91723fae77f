"""The Faust worker, and the other Kafka clients. Nothing else imports faust or aiokafka."""
