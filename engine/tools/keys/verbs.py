import secrets
from dataclasses import dataclass

from engine.kernel.access import SCOPE_WORDS, granted, in_scopes
from engine.kernel.catalog import Feature
from engine.kernel.phrases import shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, is_admin
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Names, Page
from engine.kernel.vault import digest
from engine.kernel.verbs import NO_AGENT, Call, Caller, Effect, Via
from storage.tables import ApiKey, Member

feature = Feature()


@dataclass(frozen=True)
class KeyView:
    id: str
    name: str
    scopes: list[str]
    member: str


@dataclass(frozen=True)
class NewKey(KeyView):
    key: str


@feature.verb(
    "keys.create", needs=Permission.KEY_CREATE, effect=Effect.REVERSIBLE, callers=NO_AGENT, private=True, secret=True
)
def create(call: Call, name: Name, scopes: Names | None = None) -> NewKey:
    """Make an API key that acts as you. It is shown once.

    `scopes` are verbs, such as `decisions.*`, or for work with agents, `run`, `read` and `create`.
    """
    tx, maker = call.tx, call.caller.key
    scopes = scopes or (maker.scopes if maker else ["*"])
    tx.kernel.catalog.check_patterns(tx, call.member, set(scopes) - SCOPE_WORDS.keys())
    if maker and not all(_reaches(tx, maker, scope) for scope in scopes):
        raise Refusal(
            Code.FORBIDDEN,
            "A key cannot make one that reaches further than itself.",
            "Una clave no puede crear otra con más alcance que ella.",
        )
    key = f"rlv_{secrets.token_urlsafe(32)}"
    row = tx.insert(ApiKey, member_id=call.member.id, name=name, digest=digest(key), scopes=scopes, created_at=tx.now)
    return NewKey(**vars(_view(tx, row)), key=key)


@feature.verb("keys.list", needs=Permission.KEY_CREATE, effect=Effect.READ, callers=NO_AGENT, private=True)
def list_(call: Call) -> Page[KeyView]:
    """List your keys. Admins see everyone's."""
    return Page([_view(call.tx, key) for key in _reachable(call)])


@feature.verb("keys.revoke", needs=Permission.KEY_CREATE, effect=Effect.IRREVERSIBLE, callers=NO_AGENT, private=True)
def revoke(call: Call, key: Name) -> KeyView:
    """Stop a key for good, by its id or, for one of your own, its name."""
    reachable = _reachable(call)
    found = [k for k in reachable if k.id == number_in(key, "K")]
    found = found or [k for k in reachable if k.name == key and k.member_id == call.member.id]
    if len(found) != 1:
        raise Refusal(
            Code.NOT_FOUND,
            "No single key of yours is “{ref}”. /me keys lists them with their ids.",
            "No tienes una única clave «{ref}». Con /yo claves ves la lista y sus identificadores.",
            ref=shortened(key, 12),
        )
    return _view(call.tx, call.tx.update(found[0], revoked_at=call.tx.now))


def caller_with(tx: Tx, key: str | None, via: Via = Via.API) -> Caller:
    found = tx.find(ApiKey, digest=digest(key or ""), revoked_at=None)
    if found is None:
        raise Refusal(
            Code.UNAUTHENTICATED,
            "The X-API-Key header is missing, wrong or revoked. Make a key with: relevo me key NAME",
            "La cabecera X-API-Key falta, no es correcta o fue revocada. Crea una clave con: relevo yo clave NOMBRE",
        )
    return Caller(tx.get(Member, found.member_id), via, key=found)


def _reaches(tx: Tx, key: ApiKey, scope: str) -> bool:
    if scope not in SCOPE_WORDS:
        return granted(key.scopes, scope)
    return all(in_scopes(key.scopes, verb) for verb in tx.kernel.catalog.verbs.values() if in_scopes([scope], verb))


def _reachable(call: Call) -> list[ApiKey]:
    own = {} if is_admin(call.member) else {"member_id": call.member.id}
    return call.tx.find_all(ApiKey, revoked_at=None, **own)


def _view(tx: Tx, key: ApiKey) -> KeyView:
    return KeyView(f"K-{key.id}", key.name, key.scopes, tx.get(Member, key.member_id).handle)
