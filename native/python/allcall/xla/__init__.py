"""A server for `xla.XlaService` on grpcio and jaxlib. Start it with `python -m allcall.xla`.

The command is the interface: the modules in this package are private to it.
"""
