"""What a trained model tells the reading of a later table."""

from contextlib import suppress
from dataclasses import replace

from ntc.data.options import FileOptions, as_list
from ntc.data.readers.formats import Content, Source, read_source
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError
from ntc.prepare.preparation import Preparation
from ntc.prepare.steps.encoder import cell_text


def read_for_model(
    source: Source, options: FileOptions, preparation: Preparation | None, notes: list[str]
) -> Content:
    """As `read_source`. Each row of a table keeps its place, and unread columns may be absent."""
    if preparation is None or preparation.signal:
        return read_source(source, options, notes)
    worded = [column.name for column in preparation.inputs if column.categories]
    if any(isinstance(label, str) for label in preparation.labels):
        worded += preparation.targets
    options = replace(options, categories=as_list(worded))
    own: list[str] = []
    if options.header is None and _starts_with_a_case(source, options, preparation):
        options = replace(options, header=0)
    table = read_source(source, options, own)
    if not isinstance(table, Table):
        notes += own
        return table
    if table.empty_rows and not preparation.forecast:
        own = [note for note in own if "blank line" not in note]
        rows = table.frame.index.union(list(table.empty_rows))
        table = replace(table, frame=table.frame.reindex(rows))
    notes += own
    if percents := preparation.reading.get("percents"):
        table = table.read_with(options).with_percent_units(percents)
    if table.has_header and preparation.had_header:
        absent = {
            column.name: "" if column.categories else column.fill
            for column in preparation.inputs
            if column.name in preparation.unread and not table.match(column.name)
        }
        table = replace(table, frame=table.frame.assign(**absent))
    return table


def _starts_with_a_case(source: Source, options: FileOptions, preparation: Preparation) -> bool:
    """A few rows of words alone cannot show whether the first is a header, but the model can."""
    if not all(column.categories for column in preparation.inputs):
        return False
    with suppress(InputError):
        table = read_source(source, replace(options, header=0), [])
        if isinstance(table, Table) and table.place == "line":
            words = {word for column in preparation.inputs for word in column.categories}
            cells = set(map(cell_text, table.frame.iloc[0]))
            return bool(cells & words) and not cells & set(preparation.file_columns)
    return False
