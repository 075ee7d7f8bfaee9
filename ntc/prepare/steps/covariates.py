"""The checks that the covariates get beyond those of a table."""

from ntc.prepare.source import Source


class NeedsCovariates:
    def numpy(self, source: Source) -> list[str]:
        return [
            "if x is None:",
            '    raise ValueError(f"give the covariates too, as a second argument: {COLUMNS}")',
        ]


class OneRowEach:
    def numpy(self, source: Source) -> list[str]:
        return [
            "if len(x) != len(signals):",
            '    raise ValueError(f"got {len(x)} rows of covariates for {len(signals)} cases")',
        ]
