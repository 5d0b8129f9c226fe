from looop.gateway.proxy import PROXY_URL, Gateway

__all__ = ["PROXY_URL", "Gateway"]
