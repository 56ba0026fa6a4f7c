"""Makes the README the site's first page, and links to the repository's other files plain text."""

import re
from pathlib import Path

from mkdocs.structure.files import File


def on_files(files, config):
    text = Path(config.config_file_path).with_name("README.md").read_text("utf-8")
    text = re.sub(r"\[([^]]+)\]\((?!docs/|https?:)[^)]+\)", r"\1", text)  # not on the site
    files.append(File.generated(config, "index.md", content=text.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, page, **_):
    outside = "../" * (page.file.src_uri.count("/") + 1)
    return re.sub(rf"\[([^]]+)\]\({re.escape(outside)}([^)]+)\)", r"\1 (`\2`)", markdown)
