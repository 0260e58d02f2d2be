"""Writes an import's rows in small batches that nobody sees, and reveals them all in one commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from sqlalchemy import select, update

from engine.kernel.claims import Claim
from engine.kernel.masking import Mask
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller
from jobs.tables import columns, records, sheets, upkeep
from jobs.tables.columns import BODY, Column
from jobs.tables.records import BODY_COLUMN, ROWS
from jobs.tables.tasks import triggers
from storage.tables import Run
from storage.tables.sheets import Sheet, SheetChange, SheetRow

Cells = list[str | None]
ROWS_A_KEYED_STEP = 200


@dataclass
class Load:
    caller: Caller
    sheet: Sheet
    file_name: str
    source: str
    """What it was called for, so that a button that is pressed twice does not import twice."""
    given: list[Column]
    """The file's columns. Those that are new have no slot until the load begins."""
    key: str | None = None
    added: int = 0
    updated: int = 0
    _whole: list[Column] = field(default_factory=list)
    _edition: int = 0
    _id_ranges: list[list[int]] = field(default_factory=list)
    _by_key: dict[str, int] = field(default_factory=dict)
    _keys_seen: set[str] = field(default_factory=set)

    async def stage(self, claim: Claim, batches: list[str]) -> None:
        self._whole = sheets.with_added(self.sheet, [column for column in self.given if not column.slot])
        self.given = [BODY_COLUMN if c.slot == BODY else columns.named(self._whole, c.name) for c in self.given]
        key = columns.named(self.given, self.key) if self.key else None
        if key:
            self._by_key = await claim.kernel.read(self._keys_in_table, key)
        await claim.write(self._begin)
        mask = await claim.kernel.read(lambda tx: tx.mask)
        batches.reverse()
        while batches:
            rows: list[Cells] = _masked(mask, batches.pop())
            if key is None:
                await claim.write(self._add, rows)
                continue
            for part in records.in_parts(rows, ROWS_A_KEYED_STEP):
                await claim.write(self._merge, part, key)

    def reveal(self, tx: Tx, run: Run) -> tuple[Sheet, list[Phrase]]:
        sheet = upkeep.held(tx, run, self.sheet.id)
        shown = {"edition": self._edition, "row_count": sheet.row_count + self.added, "hidden": False}
        sheet = sheets.set_columns(tx, sheet, self._whole, **shown, untidy=bool(self.updated))
        what = Phrase(
            "Import {file}: {added:# row|# rows} added, {updated:number} updated",
            "Importar {file}: {added:# fila añadida|# filas añadidas}, {updated:# actualizada|# actualizadas}",
            file=self.file_name,
            added=self.added,
            updated=self.updated,
        )
        detail = what.dump() | {"ids": self._id_ranges, "source": self.source}
        tx.update_where(SheetChange, {"id": self._edition}, detail=detail, at=tx.now)
        if self.added or self.updated:
            records.announce_rows(tx, sheet, f"{what}.", {"added": self.added, "updated": self.updated})
        return sheet, triggers.after_import(Call(tx, self.caller), sheet, updated=bool(self.updated))

    def _begin(self, tx: Tx, run: Run) -> None:
        tx.update(upkeep.held(tx, run, self.sheet.id), untidy=True)
        change = tx.insert(SheetChange, sheet_id=self.sheet.id, kind="imported", **sheets.author(tx, self.caller))
        self._edition = tx.update(change, edition=change.id).id

    def _add(self, tx: Tx, run: Run, rows: Sequence[Cells]) -> None:
        upkeep.held(tx, run, self.sheet.id)
        ids = records.new_ids(tx, len(rows))
        names = [*(column.slot for column in self.given), "id"]
        numbered = [(*cells, row_id) for cells, row_id in zip(rows, ids, strict=True)]
        tx.insert_many(SheetRow, names, numbered, sheet_id=self.sheet.id, since=self._edition)
        self.added += len(rows)
        if self._id_ranges and self._id_ranges[-1][1] == ids.start - 1:
            self._id_ranges[-1][1] = ids.stop - 1
        elif ids:
            self._id_ranges.append([ids.start, ids.stop - 1])

    def _keys_in_table(self, tx: Tx, key: Column) -> dict[str, int]:
        """A key that several rows have leads to 0."""
        slot, by_key = ROWS.c[key.slot], dict[str, int]()
        for row_id, value in tx.execute(select(ROWS.c.id, slot).where(*records.live(self.sheet), slot.is_not(None))):
            by_key[value] = 0 if value in by_key else row_id
        return by_key

    def _merge(self, tx: Tx, run: Run, rows: Sequence[Cells], key: Column) -> None:
        at, new, matched = self.given.index(key), [], {}
        for cells in rows:
            row_id = self._row_for(key, value) if (value := cells[at]) else None
            if row_id:
                matched[row_id] = cells
            else:
                new.append(cells)
        self._add(tx, run, new)
        names = ["id", "deleted_at", BODY, *(column.slot for column in self._whole)]
        changed: list[list[Any]] = []
        changes = []
        for row in records.fetch(tx, self.sheet, list(matched)):
            fields = list(zip(self.given, matched[row.id], strict=True))
            if detail := records.differences(row, fields):
                record = vars(row) | {column.slot: value for column, value in fields}
                changed.append([record.get(name) for name in names])
                changes.append((row.id, detail))
        replaced = ROWS.c.id.in_([row_id for row_id, _ in changes])
        tx.execute(update(ROWS).where(ROWS.c.sheet_id == self.sheet.id, replaced).values(until=self._edition))
        tx.insert_many(SheetRow, names, changed, sheet_id=self.sheet.id, since=self._edition)
        made = {"sheet_id": self.sheet.id, "kind": "changed", "edition": self._edition}
        tx.insert_many(SheetChange, ["row_id", "detail"], changes, **made, **sheets.author(tx, self.caller))
        self.updated += len(changed)

    def _row_for(self, key: Column, value: str) -> int | None:
        is_twice_in_file, row_id = value in self._keys_seen, self._by_key.get(value)
        if is_twice_in_file or row_id == 0:
            raise Refusal(
                Code.CONFLICT,
                "{column} cannot be the key: several rows of the {place} have “{value}”. Choose another column.",
                "{column} no sirve de clave: varias filas {place} tienen «{value}». Elige otra columna.",
                column=key.name,
                place=Phrase("file", "del archivo") if is_twice_in_file else Phrase("table", "de la tabla"),
                value=shortened(value, 60),
            )
        self._keys_seen.add(value)
        return row_id


def _masked(mask: Mask, batch: str) -> list[Cells]:
    """Going through every cell is slow, so it is done only for a batch that has a secret."""
    rows: list[Cells] = orjson.loads(batch)
    return rows if mask(batch) == batch else mask.deep(rows)
