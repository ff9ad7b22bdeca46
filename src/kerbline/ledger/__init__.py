"""Signed records and their store, shared by the HotStuff chains and the DAG."""
