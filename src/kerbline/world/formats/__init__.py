"""Reading users' files: traces, parking stays, sites and tasks."""

from kerbline.world.formats.traces import inputs_of, read_trace, trace_of

__all__ = ["inputs_of", "read_trace", "trace_of"]
