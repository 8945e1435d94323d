"""Who may ask: a holder of the app's token, under a host name of ours, and for a write from our own pages."""

import hmac
import ipaddress

from aiohttp import web
from aiohttp.typedefs import Handler

from tracegrade.server.settings import Address
from tracegrade.server.web.settings import UI_TOKEN_VARIABLE


class Doorkeeper:
    def __init__(self, address: Address, token: str) -> None:
        self._address, self._token = address, token
        # Browsers share cookies among the ports of a host. This one cannot be turned back into the token.
        self._cookie = f"tracegrade-{address.port}"
        self._session = hmac.new(_encoded(token), self._cookie.encode(), "sha256").hexdigest()

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._is_ours(request):
            raise web.HTTPForbidden(text=f"This host name is not the app's. Open it as {self._address}.")
        if request.method not in ("GET", "HEAD") and _is_from_elsewhere(request):
            raise web.HTTPForbidden(text="Only the app's own pages can change anything.")
        if request.method == "GET" and "token" in request.query:
            return self._exchange(request)
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        has_bearer = scheme.lower() == "bearer" and _same(bearer, self._token)
        if not (has_bearer or _same(request.cookies.get(self._cookie, ""), self._session)):
            raise _unauthorized("The app needs its token.")
        return await handler(request)

    def _is_ours(self, request: web.Request) -> bool:
        """Another site can point a name of its own at this machine, but it cannot own an IP address or localhost."""
        host = request.headers.get("Host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            return ipaddress.ip_address(name).is_loopback or not self._address.is_loopback
        except ValueError:
            return name in ("localhost", self._address.host.lower())

    def _exchange(self, request: web.Request) -> web.Response:
        """For a cookie, and on to the same page without the token in its address."""
        if not _same(request.query["token"], self._token):
            raise _unauthorized("That is not the app's token.")
        rest = request.rel_url.with_query([pair for pair in request.query.items() if pair[0] != "token"])
        response = web.Response(status=303, headers={"Location": "/" + rest.raw_path_qs.lstrip("/\\")})
        response.set_cookie(self._cookie, self._session, httponly=True, samesite="Lax")
        return response


def _is_from_elsewhere(request: web.Request) -> bool:
    """A browser says where a write comes from. A program says nothing, and shows the token itself."""
    if (origin := request.headers.get("Origin")) is not None:
        return origin.partition("://")[2].lower() != request.headers["Host"].lower()
    return request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"


def _unauthorized(reason: str) -> web.HTTPUnauthorized:
    advice = f"It is in the address that was printed at the start, or in {UI_TOKEN_VARIABLE}."
    return web.HTTPUnauthorized(text=f"{reason} {advice}", headers={"WWW-Authenticate": "Bearer"})


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(_encoded(offered.strip()), _encoded(expected))


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
