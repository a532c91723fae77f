"""All that patches Faust or aiokafka, or uses their internals. `tests/kafka/test_runtime.py` watches each use."""
