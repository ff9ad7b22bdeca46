"""The driver that runs each replica as a process, with TLS links and a SQLite file."""
