"""What every platform's adapter needs, and that knows none of them."""
