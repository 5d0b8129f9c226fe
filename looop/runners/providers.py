"""Where each provider serves its models and refreshes its logins, and the variables that hold its keys."""

from looop.model.frozen import frozen


@frozen
class Provider:
    hosts: tuple[str, ...]
    variables: tuple[str, ...] = ()


def _plain(host: str, variable: str) -> Provider:
    return Provider((host,), (variable,))


PROVIDERS = {
    "anthropic": Provider(
        ("api.anthropic.com", "platform.claude.com", "console.anthropic.com"),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "openai": Provider(
        ("api.openai.com", "chatgpt.com", "*.chatgpt.com", "auth.openai.com"), ("OPENAI_API_KEY", "CODEX_API_KEY")
    ),
    "google": Provider(
        ("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    ),
    "baseten": _plain("inference.baseten.co", "BASETEN_API_KEY"),
    "cerebras": _plain("api.cerebras.ai", "CEREBRAS_API_KEY"),
    "deepseek": _plain("api.deepseek.com", "DEEPSEEK_API_KEY"),
    "fireworks": _plain("api.fireworks.ai", "FIREWORKS_API_KEY"),
    "groq": _plain("api.groq.com", "GROQ_API_KEY"),
    "huggingface": _plain("router.huggingface.co", "HF_TOKEN"),
    "kimi": _plain("api.kimi.com", "KIMI_API_KEY"),
    "meta": _plain("api.meta.ai", "META_API_KEY"),
    "minimax": Provider(("api.minimax.io", "api.minimaxi.com"), ("MINIMAX_API_KEY", "MINIMAX_CN_API_KEY")),
    "mistral": _plain("api.mistral.ai", "MISTRAL_API_KEY"),
    "moonshotai": Provider(("api.moonshot.ai", "api.moonshot.cn"), ("MOONSHOT_API_KEY",)),
    "nvidia": _plain("integrate.api.nvidia.com", "NVIDIA_API_KEY"),
    "opencode": _plain("opencode.ai", "OPENCODE_API_KEY"),
    "openrouter": _plain("openrouter.ai", "OPENROUTER_API_KEY"),
    "together": Provider(("api.together.ai", "api.together.xyz"), ("TOGETHER_API_KEY",)),
    "vercel": _plain("ai-gateway.vercel.sh", "AI_GATEWAY_API_KEY"),
    "xai": Provider(("api.x.ai", "auth.x.ai"), ("XAI_API_KEY",)),
    "xiaomi": _plain("api.xiaomimimo.com", "XIAOMI_API_KEY"),
    "zai": Provider(("api.z.ai", "open.bigmodel.cn"), ("ZAI_API_KEY", "ZAI_CODING_CN_API_KEY", "ZHIPU_API_KEY")),
}


def provider_named(name: str) -> str | None:
    """By a CLI's name for it, such as `openai-codex`, or by its key's variable. A cloud is not the maker."""
    by_variable = (provider for provider, each in PROVIDERS.items() if name in each.variables)
    stem = name.partition("-")[0].removesuffix("ai") if "vertex" not in name else ""
    return next(by_variable, None) or next((each for each in PROVIDERS if stem == each.removesuffix("ai")), None)


def hosts_of(provider: str) -> list[str]:
    return [f"{host}:443" for host in PROVIDERS[provider].hosts]
