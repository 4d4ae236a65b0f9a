"""One visitor's session, from the request for the page until the visitor has left."""

from collections.abc import Callable
from typing import Any

import panel as pn
from bokeh.document import Document
from bokeh.events import ConnectionLost
from panel.io.state import set_curdoc
from tornado.ioloop import IOLoop

from explorer.dashboard.gate import guard

_PATIENCE = 120  # seconds for a browser to load the page, before its visitor counts as gone


class Visit:
    """Made in the server's thread, while the page is built. `on_leaving` is called there too."""

    def __init__(self, document: Document, on_leaving: Callable[[], None]) -> None:
        self._document, self._on_leaving = document, on_leaving
        self._loop = IOLoop.current()
        self._held: list[Callable[[], None]] | None = []  # until the page has loaded
        self._session: Any = None
        self._deadline: Any = None
        self._gone = False
        guard(document)
        # A browser that came back would have missed changes. The toolbar tells its visitor to reload.
        document.config.reconnect_session = False
        document.on_event(ConnectionLost, lambda event: self._loop.add_callback(self._leave_if_unattended))
        pn.state.onload(self._release)
        self._loop.add_callback(self._hold_open)  # the session is made once the page is built

    def post(self, function: Callable[[], None]) -> None:
        """From any thread, has the server's thread call a function with the document locked."""
        self._loop.add_callback(self._schedule, function)

    def _schedule(self, function: Callable[[], None]) -> None:
        def in_session() -> None:
            with set_curdoc(self._document):
                function()

        if self._gone:
            return
        if self._held is None:
            self._document.add_next_tick_callback(in_session)
        else:  # what changes while the browser is still fetching the document would never reach it
            self._held.append(function)

    def _hold_open(self) -> None:
        """Bokeh discards a session that is not connected within 15 s, which a class arriving at once can outlast."""
        self._session = getattr(self._document.session_context, "session", None)
        if self._session:
            self._session.block_expiration()
            self._deadline = self._loop.call_later(_PATIENCE, self._leave_if_unattended)

    def _release(self) -> None:
        held, self._held = self._held or [], None
        for function in held:
            self.post(function)

    def _leave_if_unattended(self) -> None:
        if self._gone or self._session.connection_count:
            return
        self._gone, self._held = True, None
        self._loop.remove_timeout(self._deadline)
        self._session.unblock_expiration()
        self._session.request_expiration()
        self._on_leaving()
