"""The functions that the extension calls by name."""

from dataclasses import dataclass

from towpath._arrays import array_repr, arrays_of, assign, coefficient, numpy_protocol, to_numpy
from towpath._devices import device_name, memory_name
from towpath._dtypes import as_dtype, buffer_format, dtype_of_buffer, dtype_of_dlpack
from towpath._errors import blame_pair, raise_status
from towpath._exports import cuda_interface, plan_dlpack
from towpath._frameworks import allocator_stream, current_streams, framework_of
from towpath._indices import expand_positions, index_entries, permutation
from towpath._interfaces import describe, dlpack_capsule, dlpack_device
from towpath._scalars import encode
from towpath._streams import foreign_stream, new_stream, stream_repr
from towpath._views import pin_array, reshape, view_as

_ROUTES = {1: "nothing", 2: "host", 3: "driver", 4: "pitched", 5: "kernel", 6: "pipeline"}


@dataclass(frozen=True)
class Route:
    """How a copy would be made, and why."""

    route: str
    reason: str
    bytes: int
    staging_bytes: int  # the most that it holds at once, in any one memory
    temporary_bytes: int  # a whole copy of the source, where the arrays overlap
    converted_by: str | None = None  # "host" or "kernel", if the copy converts

    def __str__(self) -> str:
        return f"{self.route}: {self.reason}"


def route(code: int, converter: int, reason: str, size: int, staging: int, temporary: int) -> Route:
    return Route(_ROUTES[code], reason, size, staging, temporary, _ROUTES.get(converter))
