"""A button that takes files. They stay in memory, and their names are only ever labels."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any

import panel_material_ui as mui
import psutil

from explorer.checks import MAX_UPLOAD_BYTES, memory_size
from explorer.sources.files import MAX_FILES, File

_SPARE = 0.1  # of the machine's memory, which uploads leave free


def as_label(name: str) -> str:
    """A file's name as a browser or a recipe gave it, without folders, control characters or great length."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "_", name.rpartition("/")[2][-255:])


class Uploader(mui.FileInput):
    """Material's button sends files in pieces, in order. Its own way of joining them checks no size."""

    def __init__(
        self,
        label: str,
        suffixes: Sequence[str],
        take: Callable[[list[File]], None],
        complain: Callable[[str], None],
        several: bool = False,
    ) -> None:
        super().__init__(
            label=label,
            accept=",".join(suffixes),
            multiple=several,
            max_total_file_size=MAX_UPLOAD_BYTES,
            variant="outlined",
            size="small",
            sx={"textTransform": "none"},
            sizing_mode="stretch_width",
            margin=(5, 8),
        )
        self._take, self._complain = take, complain
        self._files: list[tuple[str, io.BytesIO]] | None = None  # None while no upload is being taken
        self._size = 0

    def _handle_msg(self, message: Any) -> None:
        try:
            match message:
                case {"status": "initializing"}:
                    self._files, self._size = [], 0
                case {"status": "error", "error": error}:  # the browser's own refusal
                    raise ValueError(f"Nothing was uploaded: {error}")
                case {"name": str(name), "chunk": int(number), "data": bytes() | memoryview() as piece}:
                    self._add(name, number, piece)
                case {"status": "finished"}:
                    self._finish()
        except ValueError as error:
            self._files = None
            self._send_msg({"status": "error", "error": str(error)})
            self._complain(str(error))

    def _add(self, name: str, number: int, piece: bytes | memoryview) -> None:
        if self._files is None:
            return
        if number == 1 or not self._files:
            self._files.append((as_label(name), io.BytesIO()))
        self._size += len(piece)
        if self._size > MAX_UPLOAD_BYTES:
            raise ValueError(f"{as_label(name)} takes the upload above the limit of {MAX_UPLOAD_BYTES / 1e6:g} MB.")
        if len(self._files) > (most := MAX_FILES if self.multiple else 1):
            raise ValueError(f"The upload has more files than the limit of {most:,}.")
        free = min(psutil.virtual_memory().available, memory_size() - psutil.Process().memory_info().rss)
        if free - len(piece) < _SPARE * memory_size():
            raise ValueError(f"The server has no memory to spare for {as_label(name)}. Try again later.")
        self._files[-1][1].write(piece)

    def _finish(self) -> None:
        if (files := self._files) is None:
            return
        if not files:  # the browser sends no piece of an empty file
            raise ValueError("The uploaded file is empty.")
        self._files = None
        self._send_msg({"status": "finished"})
        self._take([File(name, content.getvalue()) for name, content in files])
