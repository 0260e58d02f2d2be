"""What a restore holds, as an owner sees it."""
