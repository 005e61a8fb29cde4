"""The kinds of data. A new one is a subclass of Kind, and a line here."""

from host.kinds.audio import Audio
from host.kinds.image import Image
from host.kinds.kind import Kind
from host.kinds.series import Series
from host.kinds.table import Table

# An array is of the first kind that takes it.
KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Audio(),
        Image(),
        Table(),
        Series(),
    )
}
