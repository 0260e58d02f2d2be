"""Work that goes on without a chat message. Its features meet only through verbs and events."""
