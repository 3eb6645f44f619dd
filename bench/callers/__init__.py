"""Many callers on one session, as in a server."""
