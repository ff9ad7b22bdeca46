"""Offloading to parked cars and roadside units, under location privacy, recorded on a ledger."""
