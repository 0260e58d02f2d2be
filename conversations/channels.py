"""The channels that this process serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from conversations.port import Channel, Traits
from engine.kernel import members
from engine.kernel.addresses import channel_of
from engine.kernel.phrases import Locale
from engine.kernel.tx import Tx
from storage.tables import Member


@dataclass(frozen=True)
class Channels:
    by_name: Mapping[str, Channel] = field(default_factory=dict)

    def at(self, address: str | None) -> Channel | None:
        return self.by_name.get(channel_of(address or ""))


def traits_at(tx: Tx, address: str) -> Traits:
    channel = tx.kernel.part(Channels).at(address)
    return channel.traits if channel else Traits()


def locale_at(tx: Tx, reader: Member | None, address: str) -> Locale:
    locale = members.locale_of(tx, reader)
    return Locale(locale.language, locale.zone, traits_at(tx, address).slash)
