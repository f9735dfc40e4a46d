"""A hook of MkDocs. It lays the site out as the repository is, so that every link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLISHED = (
    "*.md",
    "docs/*",
    "benchmarks/leaderboard.md",
    "benchmarks/results/*/*.json",
    "plugins/example/README.md",
    "CITATION.cff",
    "LICENSE",
    "registry.toml",
    "dellcli/data/report.schema.json",
    "dellcli/interfaces.py",
    "dellcli/rl/__init__.pyi",
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PUBLISHED for path in sorted(ROOT.glob(pattern))]
    return Files([*theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)])
