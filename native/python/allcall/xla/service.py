"""The methods of `xla.XlaService`, each named as on the wire.

A handle is added in the last step of a method, with no `await` after it. A call that is cancelled or times out
therefore leaves none behind, even though XLA finishes its computation.

A method whose response is a literal returns the `Value`, which the server writes.
"""

import asyncio
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from grpc import StatusCode

from . import messages as m
from .backend import Backend
from .handles import DeviceValue, Handles
from .module import Module
from .outfeed import Outfeed
from .refusal import Refusal
from .shapes import ArrayShape, read_layout, read_shape, write_shape
from .values import Value, read_literal

_CHANNEL_TYPES = range(4)


class Service:
    """The service. Only XLA's work runs on threads, so that `Unregister` never queues behind a program."""

    def __init__(self, backend: Backend, handles: Handles, workers: int) -> None:
        self._backend, self._handles = backend, handles
        self._threads = ThreadPoolExecutor(workers)
        self._free_workers = asyncio.Semaphore(workers)
        self._running: set[asyncio.Task[DeviceValue]] = set()
        self._outfeeds = [Outfeed(functools.partial(backend.outfeed, device=n)) for n in range(backend.device_count)]
        self._channels = itertools.count(1)

    async def TransferToServer(self, request: m.TransferToServerRequest) -> m.TransferToServerResponse:
        device = self._device(request.device_handle)
        value = await asyncio.to_thread(read_literal, request.literal)
        return m.TransferToServerResponse(data=self._handles.add([DeviceValue(value, device)])[0])

    async def TransferToClient(self, request: m.TransferToClientRequest) -> Value:
        value = self._handles.get(request.data).value
        return value.laid_out(request.shape_with_layout) if request.HasField("shape_with_layout") else value

    async def TransferToInfeed(self, request: m.TransferToInfeedRequest) -> m.EmptyResponse:
        device = self._device(request.device_handle, request.replica_id)
        value = await asyncio.to_thread(read_literal, request.literal)
        await asyncio.to_thread(self._backend.infeed, value, device)
        return m.EmptyResponse()

    async def TransferFromOutfeed(self, request: m.TransferFromOutfeedRequest) -> Value:
        outfeed = self._outfeeds[self._device(request.device_handle, request.replica_id)]
        return await outfeed.take(read_shape(request.shape_with_layout))

    async def ResetDevice(self, request: m.ResetDeviceRequest) -> m.EmptyResponse:
        self._handles.clear(self._device(request.device_handle))
        return m.EmptyResponse()

    async def ExecuteGraph(self, request: m.ExecuteGraphRequest) -> m.ExecuteResponse:
        return (await self._execute_all([request]))[0]

    async def ExecuteGraphParallel(self, request: m.ExecuteGraphParallelRequest) -> m.ExecuteParallelResponse:
        return m.ExecuteParallelResponse(responses=await self._execute_all(request.requests))

    async def WaitForExecution(self, request: m.WaitForExecutionRequest) -> m.ExecuteResponse:
        # No method of this version gives out an execution's handle, so its output's handle stands for it.
        held = self._handles.get(request.execution)
        if held.profile is None:
            raise Refusal(f"no execution has the handle {request.execution.handle}", StatusCode.NOT_FOUND)
        return m.ExecuteResponse(output=self._handles.add([held])[0], profile=held.profile)

    async def DeconstructTuple(self, request: m.DeconstructTupleRequest) -> m.DeconstructTupleResponse:
        held = self._handles.get(request.tuple_handle)
        elements = [DeviceValue(element, held.device) for element in held.value.elements()]
        return m.DeconstructTupleResponse(element_handles=self._handles.add(elements))

    async def GetComputationGraphStats(self, request: m.ComputationGraphStatsRequest) -> m.ComputationStatsResponse:
        return m.ComputationStatsResponse(stats=await asyncio.to_thread(self._backend.stats, request.computation))

    async def GetShape(self, request: m.GetShapeRequest) -> m.GetShapeResponse:
        return m.GetShapeResponse(shape=write_shape(self._handles.get(request.data).value.shape))

    async def GetDeviceHandles(self, request: m.GetDeviceHandlesRequest) -> m.GetDeviceHandlesResponse:
        count, available = request.device_count, self._backend.device_count
        if count < 1:
            raise Refusal(f"the device count must be at least 1, not {count}")
        if count > available:
            message = f"{count} devices were asked for, but the bridge has {available} (--devices)"
            raise Refusal(message, StatusCode.RESOURCE_EXHAUSTED)
        handles = [m.DeviceHandle(handle=device, device_count=count) for device in range(count)]
        return m.GetDeviceHandlesResponse(device_handles=handles)

    async def CreateChannelHandle(self, request: m.CreateChannelHandleRequest) -> m.CreateChannelHandleResponse:
        if request.channel_type not in _CHANNEL_TYPES:
            raise Refusal(f"{request.channel_type} is not a channel type")
        return m.CreateChannelHandleResponse(channel=m.Handle(handle=next(self._channels)))

    async def ComputeConstantGraph(self, request: m.ComputeConstantGraphRequest) -> Value:
        module = Module(request.computation)
        if module.parameters:
            raise Refusal(f"a constant has no parameters, but the computation has {len(module.parameters)}")
        shape = module.result
        if request.HasField("output_layout"):
            if not isinstance(shape, ArrayShape):
                raise Refusal(f"only an array has a layout, but the result has the shape {shape}")
            shape = dataclasses.replace(shape, minor_to_major=read_layout(request.output_layout, shape.dimensions))
        return Value(shape, (await self._run(module, [], 0)).value.arrays)

    async def Unregister(self, request: m.UnregisterRequest) -> m.EmptyResponse:
        self._handles.remove([handle.handle for handle in request.data])
        return m.EmptyResponse()

    async def GetUsage(self, request: m.GetUsageRequest) -> m.GetUsageResponse:
        return m.GetUsageResponse(handles=len(self._handles), bytes=self._handles.bytes, running=len(self._running))

    def _device(self, handle: m.DeviceHandle, replica: int = 0) -> int:
        if not 0 <= handle.handle < self._backend.device_count:
            raise Refusal(f"there is no device {handle.handle}; the bridge has {self._backend.device_count}")
        if replica != 0:
            raise Refusal(f"there is no replica {replica}; the bridge has 1")
        return handle.handle

    async def _execute_all(self, requests: Sequence[m.ExecuteGraphRequest]) -> list[m.ExecuteResponse]:
        # All are checked before any runs.
        jobs = [self._prepare(request) for request in requests]
        if len(jobs) > 1:
            # The first outputs are held while the others are computed.
            self._handles.check_room([module.result for module, _, _ in jobs])
        runs = [asyncio.ensure_future(self._run(*job)) for job in jobs]
        try:
            outputs = await asyncio.gather(*runs)
        finally:
            for run in runs:
                run.cancel()
        handles = zip(self._handles.add(outputs), outputs, strict=True)
        return [m.ExecuteResponse(output=handle, profile=held.profile) for handle, held in handles]

    def _prepare(self, request: m.ExecuteGraphRequest) -> tuple[Module, list[Value], int]:
        module, options = Module(request.computation), request.execution_options
        arguments = [self._handles.get(handle).value for handle in request.arguments]
        module.check(arguments)
        if options.HasField("shape_with_output_layout"):
            module.result = Value(module.result, ()).laid_out(options.shape_with_output_layout).shape
        if len(options.device_handles) > 1:
            raise Refusal("the bridge runs a computation on one device", StatusCode.UNIMPLEMENTED)
        return module, arguments, self._device(options.device_handles[0]) if options.device_handles else 0

    async def _run(self, module: Module, arguments: Sequence[Value], device: int) -> DeviceValue:
        """Runs a program once a worker is free. Cancelling stops the wait, but not a program that has started."""

        async def to_the_end() -> DeviceValue:
            with self._outfeeds[device].offering(module.outfeeds):
                work = self._threads.submit(self._backend.execute, module, arguments, device)
                value, profile = await asyncio.wrap_future(work)
            return DeviceValue(value, device, profile)

        await self._free_workers.acquire()
        task = asyncio.create_task(to_the_end())
        self._running.add(task)
        task.add_done_callback(self._ended)
        return await asyncio.shield(task)

    def _ended(self, task: asyncio.Task[DeviceValue]) -> None:
        self._running.discard(task)
        self._free_workers.release()
        if not task.cancelled():
            # Mark the exception as retrieved. Otherwise asyncio logs it when the caller was cancelled.
            task.exception()
