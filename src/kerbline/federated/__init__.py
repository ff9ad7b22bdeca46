"""Federated trajectory learning, with reputation on a DAG ledger."""
