"""What a browser may say to the server.

Bokeh lets it set any property of any model, and make new models. Some properties have the server act: Material's
page reads the file that its `logo` names. So only what the page's own controls send is let through.
"""

from typing import Any

from bokeh.core.serialization import Serialized
from bokeh.document import Document

_PROPERTIES = (
    *("value", "value_input", "value_throttled"),  # of controls
    *("active", "dark_theme", "sidebar_open"),  # of the page
)


def guard(document: Document) -> None:
    """Bokeh has no hook between a message and the document, so this stands in for the method that it calls."""
    apply = document.apply_json_patch

    def apply_what_is_offered(patch: Serialized[Any], *, setter: Any = None) -> None:
        if events := [event for event in _by_reference(patch.content["events"], document) if _is_offered(event)]:
            apply(Serialized({"events": events}, patch.buffers), setter=setter)

    document.apply_json_patch = apply_what_is_offered


def _by_reference(value: Any, document: Document) -> Any:
    """In its first message after a model has come, BokehJS spells that model out in place of naming it."""
    if isinstance(value, list):
        return [_by_reference(item, document) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") == "object" and str(value.get("id")) in document.models:
        return {"id": value["id"]}
    return {key: _by_reference(item, document) for key, item in value.items()}


def _is_offered(event: dict[str, Any]) -> bool:
    changes_a_control = event.get("kind") == "ModelChanged" and event.get("attr") in _PROPERTIES
    return (changes_a_control or event.get("kind") == "MessageSent") and _is_plain(event)


def _is_plain(value: Any) -> bool:
    """Whether it decodes to no new model, and to no more than was sent: bytes written in the text are gzipped."""
    if isinstance(value, list):
        return all(map(_is_plain, value))
    if not isinstance(value, dict):
        return True
    if value.get("type") == "bytes":
        return isinstance(value.get("data"), dict)
    return value.get("type", "map") in ("map", "number", "event") and all(map(_is_plain, value.values()))
