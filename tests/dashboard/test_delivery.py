import asyncio
from types import SimpleNamespace

from bokeh.document import Document
from panel.io import document as sending

from explorer.dashboard.delivery import mend


class Connection:
    _socket = 0
    protocol = SimpleNamespace(create=lambda kind, events: events)


def test_a_message_queued_just_as_the_one_before_is_done_is_still_sent(monkeypatch):
    document, connection, sent = Document(), Connection(), []

    async def visit():
        written = asyncio.Future()
        monkeypatch.setitem(sending.extra_socket_handlers, int, lambda _, msg: sent.append(msg) or [written])
        sending.schedule_write_events(document, [connection], "the estimate so far")
        await asyncio.sleep(0.01)
        written.set_result(None)
        sending.schedule_write_events(document, [connection], "finished")
        await asyncio.sleep(0.01)

    mend()
    asyncio.run(visit())
    assert sent == ["the estimate so far", "finished"]
