"""Tables, and the tasks that agents do on their rows."""
