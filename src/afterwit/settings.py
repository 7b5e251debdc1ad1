"""Settings of a process, from arguments, then `AFTERWIT_*`, then `afterwit.toml`."""

import hashlib
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import BaseModel, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError
from pydantic_settings import PydanticBaseSettingsSource as Source

from afterwit.errors import InvalidInput
from afterwit.runtime import locations
from afterwit.text import validation

Role = Literal["reviewer", "reviser", "extractor", "answer"]


class LLM(BaseModel, extra="forbid", frozen=True):
    """A chat model. Name it `anthropic:…` for Anthropic's protocol; any other speaks OpenAI's."""

    model: str | None = None  # the model's name, as its provider knows it
    base_url: str | None = Field(None, pattern=r"^https?://")  # its address, to `/v1`; by default the provider's
    api_key: SecretStr | None = None  # the provider's key
    extra_body: dict[str, Any] = {}  # JSON added to each request, such as `{"enable_thinking": false}`
    # What the server really reads; longer input is read in parts, or marked `partial`.
    context_tokens: int = Field(32_000, ge=2_000)
    timeout: float = Field(120, gt=0)  # seconds to wait for a reply
    # US dollars for a million tokens read, where the provider's prices are not published or not the ones paid.
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)  # the same, for a million tokens written


class Remote(BaseModel, frozen=True):
    """Where an encoder or a reranker is served, if it is not local."""

    base_url: str | None
    api_key: SecretStr | None
    timeout: float = 30


class Webhook(BaseModel, extra="forbid", frozen=True):
    """Where new questions are announced. With no `banks`, it is for them all."""

    url: SecretStr | None = None  # where to post; kept secret, since a chat service's has its key in it
    format: Literal["plain", "slack", "feishu", "dingtalk", "wecom"] = "plain"  # the kind of service
    secret: SecretStr | None = None  # signs each message; a `plain` webhook needs one
    banks: list[str] = []  # the banks whose questions it announces

    @model_validator(mode="after")
    def _usable(self) -> "Webhook":
        if self.url and not self.url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("its url must start with http:// or https://")
        if self.url and self.format == "plain" and not self.secret:
            raise ValueError("a plain webhook is signed, so it needs a secret")
        return self

    @property
    def key(self) -> str:
        """Names it in a job, which must not hold its address."""
        return hashlib.sha256(f"{self.format} {self.url and self.url.get_secret_value()}".encode()).hexdigest()[:12]


class Dify(BaseModel, extra="forbid", frozen=True):
    """A Dify app's Service API, and perhaps a knowledge base to keep approved knowledge in."""

    base_url: str = Field("https://api.dify.ai/v1", pattern=r"^https?://")  # the Service API, which ends in `/v1`
    app_key: SecretStr | None = None  # the app's key, to pull feedback and push examples
    dataset_key: SecretStr | None = None  # the knowledge base's key, to push approved knowledge
    dataset_id: str | None = None  # the knowledge base's id


class App(BaseModel, extra="forbid", frozen=True):
    """The app that the tests are run on, where no other is given."""

    address: str | None = None  # an HTTP address, `module:function` or `dify:ADDRESS`; by default `replay_url`
    model: str | None = None  # with this, the address is an OpenAI-compatible endpoint
    prompt: Path | None = None  # the file with that model's system prompt
    api_key: SecretStr | None = None  # the app's key
    version: str | None = None  # the version that a test run is filed under


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="AFTERWIT_", env_nested_delimiter="_", env_nested_max_split=1, env_ignore_empty=True
    )

    # A SQLite file, a `postgresql://` URL or a server's address; by default `afterwit.db` in your data folder.
    db: str = Field(default_factory=locations.default_db)
    bank: str = "default"  # the bank to use when none is named; a command prefers its repository's
    api_key: SecretStr | None = None  # the key that a server asks for, and that its clients send
    # The model that finds texts by meaning: a hub repository, a folder, or `off`.
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    encoder_base_url: str | None = Field(None, pattern=r"^https?://")  # a service with OpenAI's `/embeddings`
    encoder_api_key: SecretStr | None = None  # that service's key
    # The model that reorders recall's best results at the `high` budget: a hub repository, a folder, or `off`.
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    reranker_base_url: str | None = Field(None, pattern=r"^https?://")  # a service with Cohere's `/rerank`
    reranker_api_key: SecretStr | None = None  # that service's key
    # The model that checks a claim against its evidence: a hub repository, a folder, or `off`.
    judge: str = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
    # Where models are kept, ready to run; by default `afterwit` in your cache folder.
    cache: Path = Field(default_factory=lambda: platformdirs.user_cache_path("afterwit"))
    public_url: str | None = Field(None, pattern=r"^https?://")  # where people reach the server, for links in alerts
    replay_url: str | None = Field(None, pattern=r"^https?://")  # where a live replay calls your app
    # Where the proxy sends requests in Anthropic's API, if not where it sends the others.
    anthropic_proxy_base_url: str | None = Field(None, pattern=r"^https?://")
    anthropic_proxy_api_key: SecretStr | None = None  # that server's key; with no address, it is for Anthropic's own
    skip_repositories: str | list[str] = []  # folders or globs where coding agents get no bank, listed as in `PATH`
    workers: int = Field(4, ge=0, le=64)  # background calls to a model at once; 0 leaves them to `afterwit worker`
    max_request_mb: float = Field(16, gt=0)  # the largest body that the server takes, in MB
    max_requests: int = Field(1024, ge=4)  # the most requests under way on one server
    log_format: Literal["text", "json"] = "text"  # how the server and the worker write their logs
    daily_tokens: int = Field(2_000_000, ge=0)  # the default for each bank's daily cap on LLM tokens
    webhook: Webhook = Webhook()  # where new questions are announced
    webhooks: list[Webhook] = []  # more webhooks, as `[[webhooks]]` in the file or as a JSON list
    llm: LLM = LLM()  # the LLM for every role that has none of its own
    reviewer: LLM = LLM()  # the LLM that judges drafts and runs, and proposes lessons
    reviser: LLM = LLM()  # the LLM that mends a rejected draft, and rewrites a case's text
    extractor: LLM = LLM()  # the LLM that turns documents into facts
    answer: LLM = LLM()  # the LLM that reflects, writes mental models, and plays your app in a replay
    proxy: LLM = LLM()  # where the chat proxy sends requests, if not to the LLM; only `base_url` and `api_key` count
    dify: Dify = Dify()  # the Dify app to sync with
    app: App = App()  # the app to test

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: Source, env_settings: Source, *_: Any, **__: Any
    ) -> tuple[Source, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, locations.settings_file())

    def remote(self, part: Literal["encoder", "reranker"]) -> Remote:
        return Remote(base_url=getattr(self, f"{part}_base_url"), api_key=getattr(self, f"{part}_api_key"))

    @property
    def judge_source(self) -> str:
        """One who turns the encoder off wants no model at all."""
        return "off" if self.encoder == "off" else self.judge

    @property
    def key(self) -> bytes | None:
        return self.api_key.get_secret_value().strip().encode() if self.api_key else None

    @property
    def db_is_server(self) -> bool:
        return self.db.startswith(("http://", "https://"))

    def tested_app(self, address: str | None = None, **given: Any) -> dict[str, Any]:
        """What is `given` comes first. An app that is given takes no model or prompt from the one that is set."""
        app = self.app
        if not (address or app.address or self.replay_url):
            raise InvalidInput("No app is set to test. Give one, or set AFTERWIT_APP_ADDRESS to where it answers.")
        known = {"api_key": app.api_key and app.api_key.get_secret_value()}
        of_set_app = {"app": app.address or self.replay_url, "model": app.model, "prompt": app.prompt}
        return (
            known
            | ({"app": address} if address else of_set_app)
            | {name: value for name, value in given.items() if value}
        )

    def webhooks_for(self, bank: str) -> list[Webhook]:
        return [hook for hook in (self.webhook, *self.webhooks) if hook.url and (not hook.banks or bank in hook.banks)]

    def llm_for(self, role: Role) -> LLM | None:
        """The role's model, with whatever it leaves unset taken from `llm`."""
        own: LLM = getattr(self, role)
        merged = self.llm.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})
        return merged if merged.model else None


def load(**arguments: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in arguments.items() if value is not None})
    except SettingsError as error:
        # Only its message says which setting it could not read.
        name = next((word for word in str(error).split('"') if word in Settings.model_fields), "")
        raise InvalidInput(
            f'In AFTERWIT_{name.upper()}…, a list or an object is not valid JSON. Write a list as ["a", "b"].'
        ) from None
    except ValidationError as error:
        raise InvalidInput(validation.explain(error, Settings, _setting_name)) from None


def _setting_name(path: validation.Path) -> str:
    """As in the file, and as in the environment, where a list's items have no variables of their own."""
    if path[0] not in Settings.model_fields:
        return f"The setting {path[0]}"
    variable = "_".join(takewhile(str.isidentifier, path[:2])).upper()
    return f"The setting {'.'.join(path)} (AFTERWIT_{variable})"
