"""Long-term memory: named stores, personal or shared."""
