"""`ntc compile --to c`, which writes two files and may score the model again."""

from pathlib import Path
from typing import Any

from ntc.cli.output import print_json, refuse_existing, say, write_new
from ntc.cli.summary import footprint_line, score_lines
from ntc.diagnostics import InputError
from ntc.emit.c.c_backend import UNTRAINED
from ntc.run.model import Model
from ntc.run.store.folder import Folder


def compile_to_c(
    model: Any, int8: bool, output: Path | None, force: bool, json: bool, which: dict[str, Any]
) -> None:
    if not isinstance(model, Model):
        raise InputError(UNTRAINED)
    if output is None or output.suffix != ".c":
        raise InputError("C is a source file and a header: name the first with -o NAME.c")
    header = output.with_suffix(".h")
    for path in (output, header):
        refuse_existing(path, force)
    files = model.export_c(output.stem, int8)
    write_new(output, files.source, force)
    write_new(header, files.header, force)
    say(f"Wrote {output} and {header}")
    say(footprint_line(files.ram, files.flash))
    if files.is_checked:
        say("It was compiled and run here, and gives what the model gives.")
    else:
        say("It was NOT run and compared with the model: no C compiler was found, or named in CC.")
    facts: dict[str, Any] = {
        "params": model.n_params,
        "flops": model.flops,
        "ram": files.ram,
        "flash": files.flash,
    }
    facts |= {"checked": files.is_checked, "output": str(output), "header": str(header)}
    scores = _scores_in_8_bits(model, which["model"], which["refitted"]) if int8 else {}
    if json:
        print_json(facts | scores)


def _scores_in_8_bits(model: Model, folder: str, is_refitted: bool) -> dict[str, Any]:
    from ntc.run.store.data_source import same_data  # it loads pandas

    record = Folder(folder).read_record()
    try:
        dataset = same_data(record, None)
    except InputError:
        say("There is no test score for 8 bits, as the run's data file is missing or changed.")
        return {}
    if is_refitted or not len(dataset.test):
        say("There is no test score for 8 bits, as no cases were held out from this model.")
        return {}
    before, after = (
        dataset.assess(m.standalone, m.preparation) for m in (model, model.in_8_bits())
    )
    beside = {**after, "baselines": {"before rounding": before["test"]}, "steps": {}, "bands": {}}
    heading = f"In 8 bits, on {len(dataset.test):,} test cases"
    say("\n".join(score_lines(beside, heading, record.training.metric)))
    return {"test": after["test"], "test_before_rounding": before["test"]}
