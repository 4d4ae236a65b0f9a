import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdf
import pytest

from explorer import labs
from explorer.figures.export import export
from tests.support.printing import faults
from tests.support.small import small


@pytest.fixture(scope="module", params=labs.every(), ids=labs.NAMES)
def drawn(request):
    figures, result = request.param.figures, small(request.param).run()
    return figures, result, [name for name, draw in figures.charts.items() if draw(result, figures.focus(result, {}))]


def test_every_chart_fits_its_page_with_readable_text(drawn):
    figures, result, names = drawn
    assert sorted(name for column in figures.columns for name in column) == sorted(figures.charts)
    for name in names:
        assert not faults(figures.draw(result, name)), name


def test_text_stays_text(drawn):
    figures, result, names = drawn
    title = figures.draw(result, names[0]).title
    assert title in ElementTree.fromstring(export(figures, result, "svg")).itertext()
    assert title in pypdf.PdfReader(io.BytesIO(export(figures, result, "pdf"))).pages[0].extract_text()


def test_every_chart_has_its_data_as_csv(drawn):
    figures, result, names = drawn
    for name in names:
        assert len(pd.read_csv(io.BytesIO(export(figures, result, "csv", name)), comment="#")), name


def test_a_plots_csv_holds_what_is_plotted():
    result = labs.Sensitivity(width=20, trials=20).run()
    table = pd.read_csv(io.BytesIO(export(labs.Sensitivity.figures, result, "csv")), comment="#")
    expected = [result.level, result.sensitivity, result.sensitivity_lower, result.sensitivity_upper]
    np.testing.assert_allclose(table.iloc[:, 1:].T, expected)
