"""What a URL points at, and which hosts and addresses may be reached."""

import re
import socket
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, urlsplit

from engine.kernel.refusals import Code, Refusal

DEFAULT_PORTS = {"http": 80, "https": 443}
MAX_HOST_CHARS = 253

_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_KEPT_IN_PATHS = "%/?:@!$&'()*+,;=[]"

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Cloud platforms serve their machines from these, and Python counts them, or used to, as public.
_PLATFORM_NETWORKS = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


@dataclass(frozen=True)
class Target:
    """A URL taken apart once. Requests are built from these parts, so what is checked is what is reached."""

    scheme: str
    name: str  # Lower-case ASCII, or an IP address in its usual spelling (IPv6 in brackets).
    port: int
    path: str  # With the query, and percent-encoded.

    @property
    def host(self) -> str:
        return self.name if self.port == DEFAULT_PORTS[self.scheme] else f"{self.name}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"

    @property
    def url(self) -> str:
        return self.origin + self.path


def target_of(url: str) -> Target:
    try:
        scheme, name, port, path = _split(url)
    except ValueError:
        # The URL is not quoted, as it may hold a password or a token.
        raise Refusal(
            Code.INVALID,
            "That is not a web address that can be used. Write it in full, as in https://example.com/page, "
            "with no user name or password in it.",
            "Esa dirección web no es válida. Escríbela completa, como https://example.com/pagina, sin "
            "usuario ni contraseña.",
        ) from None
    return Target(scheme, name, port or DEFAULT_PORTS[scheme], path)


def host_of(url: str) -> str:
    """The host that a request to this URL goes to, with its port unless that is the default."""
    return target_of(url).host


def covers(hosts: Collection[str], host: str) -> bool:
    """Whether a list that a person typed includes a host, as `host_of` gives it.

    An entry is a name, `*.name` (its subdomains, not itself), an address, a range or a URL, and with no port
    it covers them all. An entry that is none of these covers nothing.
    """
    try:
        name, port = _name_and_port(host)
    except ValueError:
        return False
    return any(_entry_covers(entry.strip(), name, port) for entry in hosts)


def is_public(address: str) -> bool:
    """Whether an IP address is out on the internet, and not this machine or a network around it."""
    ip = _unwrapped(ip_address(address))
    if isinstance(ip, IPv6Address):
        return ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _PLATFORM_NETWORKS)


def may_connect(target: Target, address: str, allow_hosts: Collection[str]) -> bool:
    """Whether a request for `target` may go to the IP address that its name has resolved to."""
    if is_public(address):
        return True
    ips = (ip_address(address), _unwrapped(ip_address(address)))
    names = (target.name, *(f"[{ip}]" if ip.version == 6 else str(ip) for ip in ips))
    return any(covers(allow_hosts, f"{name}:{target.port}") for name in names)


def not_public(host: str) -> Refusal:
    return Refusal(
        Code.FORBIDDEN,
        "{host} is a private or local address, so nothing was sent to it. If it should be "
        "reachable, ask whoever runs Relevo to add it to RELEVO_ALLOW_HOSTS.",
        "{host} es una dirección privada o local, así que no se le envió nada. Si debe ser "
        "accesible, pide a quien administra Relevo que la añada a RELEVO_ALLOW_HOSTS.",
        host=host,
    )


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(ip, IPv4Address):
        return ip
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour or ip


def _entry_covers(entry: str, name: str, port: int | None) -> bool:
    try:
        if re.fullmatch(r"[0-9a-fA-F.:]+/[0-9]+", entry):
            return ip_address(name.strip("[]")) in ip_network(entry, strict=False)
        entry_name, entry_port = _name_and_port(entry.replace("*.", "", 1))
    except ValueError:
        return False
    if entry_port and entry_port not in ([port] if port else DEFAULT_PORTS.values()):
        return False
    if re.match(r"(\w+://)?\*\.", entry):
        return name.endswith(f".{entry_name}")
    return name == entry_name and "*" not in entry


def _name_and_port(text: str) -> tuple[str, int | None]:
    if "://" not in text:
        bare_ipv6 = text.count(":") > 1 and not text.startswith("[")
        text = f"http://[{text}]" if bare_ipv6 else f"http://{text}"
    _, name, port, _ = _split(text)
    return name, port


def _split(url: str) -> tuple[str, str, int | None, str]:
    """Scheme, name, written port and path. Whatever two parsers might read differently is a ValueError."""
    url = url.strip()
    parts = urlsplit(url)
    if (
        re.search(r"[\x00-\x1f\x7f]", url)
        or parts.scheme not in DEFAULT_PORTS
        or not re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[^\[\]@:\\]+)(:[0-9]*)?", parts.netloc)
        or not parts.hostname
        or parts.port == 0
    ):
        raise ValueError
    name = f"[{IPv6Address(parts.hostname)}]" if "[" in parts.netloc else _plain_name(parts.hostname)
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    # Escapes that are already there stay as they are: a signed URL stops working if one is rewritten.
    return parts.scheme, name, parts.port, quote(path, safe=_KEPT_IN_PATHS, errors="surrogateescape")


def _plain_name(written: str) -> str:
    from yarl import URL

    name = (URL.build(host=written).raw_host or "").removesuffix(".")
    labels = name.split(".")
    if len(name) > MAX_HOST_CHARS or not all(_LABEL.fullmatch(label) for label in labels):
        raise ValueError
    if not _NUMBER.fullmatch(labels[-1]):
        return name
    try:
        return socket.inet_ntoa(socket.inet_aton(name))  # 2130706433, 0x7f.1 and 0177.0.0.1 are one address.
    except OSError:
        raise ValueError from None
