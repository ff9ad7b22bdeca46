"""Numbers as people write them. A cell that holds no number becomes null."""

import polars as pl

from kerbline.errors import InputError

MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the decimal mark, and that of thousands
SPACING = "[ '\u2019\u00a0\u202f]"


def decimal_mark(cells: pl.Series, separator: str | None) -> str:
    """What the cells prove. 1,234 alone proves nothing, unless semicolons separate the cells."""
    if not cells.str.contains(r",|\.\d{3}\.").any():
        return "point"
    cells = cells.str.strip_chars().str.replace_all(SPACING, "")
    proofs = {name: cells.str.contains(_proof(*marks)).sum() for name, marks in MARKS.items()}
    if any(proofs.values()):
        return max(proofs, key=lambda name: proofs[name])
    unclear = cells.filter(cells.str.contains(r"^[-+]?\d+,\d+$"))
    if unclear.len() and separator != ";":
        raise InputError(
            f"the comma in {unclear[0]!r} may mark decimals or thousands. "
            "Set decimal (--decimal) to comma or point."
        )
    return "comma" if unclear.len() else "point"


def to_numbers(cells: pl.Series, mark: str) -> pl.Series:
    if cells.dtype != pl.String or mark != "comma":
        plain = cells.cast(pl.Float64, strict=False)
        if cells.dtype != pl.String or plain.null_count() == cells.null_count():
            return plain
    decimal, thousands = MARKS["comma" if mark == "comma" else "point"]
    cell = pl.first().str.strip_chars().str.replace("\u2212", "-")
    grouped = rf"^[-+]?[1-9]\d{{0,2}}(({thousands}|{SPACING})\d{{3}})+({decimal}\d*)?$"
    cell = (
        pl.when(cell.str.contains(grouped))
        .then(cell.str.replace_all(f"{thousands}|{SPACING}", ""))
        .otherwise(cell)
    )
    number = cell.str.replace(decimal, ".").cast(pl.Float64, strict=False)
    return cells.to_frame().select(number).to_series()


def _proof(decimal: str, thousands: str) -> str:
    """Numbers that make sense with this decimal mark only."""
    forms = (
        rf"\d*{decimal}(\d{{1,2}}|\d{{4,}}|\d+[eE][-+]?\d+)",
        rf"(0|\d{{4,}}){decimal}\d+",
        rf"\d+({thousands}\d{{3}})+({decimal}\d+|{thousands}\d{{3}})",
    )
    return rf"^[-+]?({'|'.join(forms)})$"
