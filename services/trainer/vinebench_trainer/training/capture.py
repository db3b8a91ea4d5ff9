"""Runs a function again and again on a GPU as one CUDA graph, so that the GPU does not wait for Python."""

import gc
from collections.abc import Callable

import torch

WARM_UP_CALLS = 3
"""They let the optimiser, cuDNN and the allocator set themselves up, which a capture does not allow."""


class CapturedCall:
    """Each call has the effect of one call of the function, which must read and write only tensors that stay in place.

    If the function cannot be captured, it goes on running as it is, and `failure` says why.
    """

    def __init__(self, function: Callable[[], None]) -> None:
        self.failure: str | None = None
        self._function = function
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None
        self._stream = torch.cuda.Stream()
        gc.collect()  # An earlier graph lies in a cycle with its function's owner, and holds a whole step's memory.

    @property
    def is_captured(self) -> bool:
        return self._graph is not None

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            self._warm_up()
            return
        if self._graph is None and self.failure is None:
            self._capture()
        if self._graph:
            self._graph.replay()
        else:
            self._function()

    def _warm_up(self) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._function()
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self) -> None:
        """Records the function's kernels, and runs none of them."""
        gc.collect()  # A graph or a compiled kernel that is collected during the capture would break it.
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context restores the stream, which a failed capture leaves switched. The mode lets the threads
            # that prepare batches go on calling CUDA.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"),
            ):
                self._function()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            self.failure = str(error.__context__ or error).strip().partition("\n")[0]
            # Older PyTorch leaves the generator marked as capturing, and then refuses every random number.
            generator = torch.cuda.default_generators[torch.cuda.current_device()]
            generator.graphsafe_set_state(generator.clone_state())
        else:
            self._graph = graph
