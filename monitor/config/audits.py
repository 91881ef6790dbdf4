"""The settings of the audits. `config.example.toml` explains each key."""

from datetime import timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(ge=1)]


def _each(names: str) -> tuple[str, ...]:
    return tuple(names.split())


_QUERY = _each("""
    query q search_query searchQuery search_term searchTerm queries question keywords keyword
    topic text input.query arguments.query params.query action.query input __arg1
""")


class MemoryConfig(Struct, frozen=True, cache_hash=True):
    # Only names that say "look up": a write has no hits, and would count as skipped.
    tools: tuple[str, ...] = _each("""
        recall *__recall *recall_memor* *memory_recall recall_facts recall_context
        search_memor* *_search_memor* search_*_memory search_*_memories *memory_search*
        *memories_search *memory*__search* *retrieve_memor* *memory_retrieve *query_memor*
        *memory_query *lookup_memor* *memory_lookup *relevant_memories load_memory
        conversation_search search_nodes *__search_nodes search_facts *__search_facts
        *mem0*_search* *zep_*search* *graphiti*_search*
    """)
    query: tuple[str, ...] = _QUERY
    hits: tuple[str, ...] = _each("""
        results memories hits matches items facts edges nodes entities episodes passages
        documents entries notes messages
    """)
    id: tuple[str, ...] = _each("""
        id memory_id memoryId top_memory_id topMemoryId uuid uuid_ _id key memory.id metadata.id
        message.uuid name
    """)
    text: tuple[str, ...] = _each("memory content text fact page_content value summary snippet")
    min_dominance: Positive = 3
    recent_repeat_window: Positive = 5
    cooldown: Positive = 3


class SearchConfig(Struct, frozen=True, cache_hash=True):
    # No `search_*`: a search of flights or customers rightly gives the same rows again.
    tools: tuple[str, ...] = _each("""
        search search_engine web_search* *_web_search* websearch *_websearch search_web
        *_search_web search_the_web *internet_search search_internet news_search
        tavily *tavily*_search* *brave_search *brave_news_search *brave_search__search
        exa_search* *_exa_search* *_exa__search serpapi* *_serpapi*_search serper *serper*_search
        google_serper* duckduckgo *duckduckgo*_search duckduckgo_results* duck_duck_go* *ddg*_search
        *google_search google_search_results* *google_cse* *google_custom_search search_google
        bing_search* *_bing_search *searx*_search* *firecrawl_search *perplexity_search *kagi_search
    """)
    query: tuple[str, ...] = _QUERY
    hits: tuple[str, ...] = _each("""
        results hits organic organic_results web.results webPages.value items search_results
        news_results news.results news web sources action.sources documents links
    """)
    url: tuple[str, ...] = _each("url link href uri source_url metadata.url metadata.source")
    title: tuple[str, ...] = _each("title name metadata.title")
    snippet: tuple[str, ...] = _each("""
        snippet description content body text summary highlights page_content
    """)
    min_hits: Positive = 3


class SchemaConfig(Struct, frozen=True):
    policy: Literal["reject", "warn", "off"] = "reject"


class AuditsConfig(Struct, frozen=True):
    close_after_days: Annotated[int, Meta(ge=1, le=3650)] = 14
    memory: MemoryConfig = MemoryConfig()
    search: SearchConfig = SearchConfig()
    schema: SchemaConfig = SchemaConfig()

    @property
    def close_after(self) -> timedelta:
        return timedelta(days=self.close_after_days)
