"""The page around the labs: tabs, theme, and the links between them. One is built for each visitor."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui
import xarray as xr
from panel.util import edit_readonly

from explorer.dashboard.address import lab_from_query
from explorer.dashboard.lab_page import Host, LabPage
from explorer.dashboard.visit import Visit
from explorer.experiment.lab import Lab
from explorer.figures.chart import Focus
from explorer.figures.theme import colour
from explorer.labs import NAMES, find
from explorer.labs.bases.handing_over import NETWORK_LABS, carried

FOLDER_VARIABLE = "SPIKE_EXPLORER_FOLDER"

_HELP = {"margin": "3px 0 0 0 !important", "fontSize": 12, "lineHeight": "15px", "letterSpacing": 0}
_THEME = {
    mode: {
        "palette": {"primary": {"main": colour("diff", mode == "dark")}},
        "typography": {"fontSize": 13},
        "components": {
            "MuiFormHelperText": {"styleOverrides": {"root": _HELP}},
            "MuiSlider": {"styleOverrides": {part: {"transition": "none"} for part in ("thumb", "track")}},
            "MuiButton": {"styleOverrides": {"root": {"textTransform": "none"}}},
        },
    }
    for mode in ("light", "dark")
}
_PAGE = {
    "& .header": {"backgroundColor": "#16324A", "backgroundImage": "none", "boxShadow": "none"},
    "& .header .MuiIconButton-root": {"color": "#fff"},
    "& .title": {"mr": 3, "whiteSpace": "nowrap", "display": {"xs": "none", "md": "block"}},
}
_TABS = {
    "& .MuiTab-root, & .MuiTab-root.Mui-selected": {
        "color": "#fff",
        "textTransform": "none",
        "fontSize": {"xs": 12, "sm": 15},
        "px": {"xs": 0.4, "sm": 2},
        "minWidth": 0,
    },
    "& .MuiTabs-indicator": {"backgroundColor": colour("input"), "height": 3},
}


class Shell:
    def __init__(self) -> None:
        pn.extension()
        self._document = pn.state.curdoc
        query = {key: values[-1].decode(errors="replace") for key, values in pn.state.session_args.items()}
        lab, notices = lab_from_query(query)
        self._pages: dict[str, LabPage] = {}
        self._narrow = False
        self._host = Host(
            Visit(self._document, self._close).post,
            dark=query.get("theme") == "dark",
            offered=_offered_files(),
            targets=NETWORK_LABS,
            hand_over=self._hand_over,
            page_of=self._switch,
            make_room=self._make_room,
            collect=self._collect,
        )
        self._side = pn.Column(sizing_mode="stretch_width", margin=(8, 4))
        self._main = pn.Column(sizing_mode="stretch_width", margin=(6, 14), styles={"pointer-events": "none"})
        self._composer: Any = None
        self._tray = pn.Column(margin=0)
        self._top = pn.Row(sizing_mode="stretch_width", styles={"min-width": "0", "max-width": "calc(100vw - 115px)"})
        self._tabs = mui.TabMenu(
            items=list(NAMES),
            variant="scrollable",
            active=NAMES.index(type(lab).__name__),
            sx=_TABS,
            margin=0,
            sizing_mode="stretch_width",
            styles={"min-width": "0"},
        )
        self._tabs.param.watch(lambda event: self._switch(NAMES[event.new].lower()), "active")
        self._add(lab, notices, wait=lab.key() == "neuron")  # it needs no kernel, so it can open already drawn
        self._main.objects = [self._pages[lab.key()].body]
        self.view = self._layout(embedded=query.get("embed") in ("1", "true"))
        pn.state.onload(lambda: self._open_for_use(self._pages[lab.key()]))

    def _open_for_use(self, page: LabPage) -> None:
        """Panel drops its answers to a page that is still loading, so the controls come once it has loaded."""
        with pn.io.hold(freeze=True):
            self._side.objects, self._top.objects = [page.controls.view], [self._tabs]
            self._main.styles = {"pointer-events": "auto"}
            self.view.sidebar_open = not self._narrow  # on a phone it would cover the plots

    def _layout(self, embedded: bool) -> Any:
        page = mui.Page(
            title="Spike Explorer",
            header=[] if embedded else [self._top],
            sidebar=[self._side],
            main=[self._main, self._tray],
            sidebar_width=340,
            sidebar_resizable=False,
            site_url="",
            theme_config=_THEME,
            dark_theme=self._host.dark,
            busy_indicator=None,
            sx=_PAGE | ({"& .MuiToolbar-root, & .header": {"display": "none"}} if embedded else {}),
        )
        # Following the server's busy flag walks every model twice for each event, which doubled a slider's delay.
        with edit_readonly(page):
            page.busy = False
        page.param.watch(self._restyle, "dark_theme")
        return page

    def _add(self, lab: Lab, notices: Sequence[str] = (), wait: bool = False) -> None:
        page = self._pages[lab.key()] = LabPage(lab, self._host, notices)
        page.start(wait=0.3 * wait)

    def _switch(self, key: str) -> LabPage:
        if key not in self._pages:
            self._add(find(key)())
        page = self._pages[key]
        if self._main.objects != [page.body]:
            with pn.io.hold(freeze=True):
                self._side.objects, self._main.objects = [page.controls.view], [page.body]
                self._tabs.active = NAMES.index(type(page.lab).__name__)
        return page

    def _hand_over(self, source: Lab, result: xr.Dataset | None, name: str) -> None:
        target = find(name)
        settings, notices = source.handed_to(target, result) or carried(source, target)
        if target.key() in self._pages:
            self._pages[target.key()].lab.param.update(settings)
        else:
            self._add(target(**settings))
        self._switch(target.key()).complain(" ".join(notices))

    def _collect(self, result: xr.Dataset, name: str, focus: Focus) -> None:
        if self._composer is None:  # built when first needed, so that the page opens sooner
            from explorer.dashboard.composer import Composer

            self._composer = Composer(self._host.dark, self._host.errands)
        self._composer.add(result, name, focus)
        self._tray.objects = [self._composer.view]

    def _close(self) -> None:
        for page in self._pages.values():
            page.close()

    def _make_room(self) -> None:
        self._narrow = True

    def _restyle(self, event: Any) -> None:
        self._host.dark = event.new
        if self._composer:
            self._composer.view.dark = event.new
        for page in self._pages.values():
            page.board.restyle(event.new)


def _offered_files() -> dict[str, Path]:
    """What lies directly in the folder that the server's owner named."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return {}
    return {path.name: path for path in sorted(Path(folder).iterdir()) if not path.name.startswith(".")}
