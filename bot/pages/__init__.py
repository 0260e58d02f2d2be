"""The web pages. They read and act only through verbs, as the member who is signed in."""
