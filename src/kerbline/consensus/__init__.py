"""Two-chain HotStuff: one core with no I/O, driven by a simulator or by the network."""
