"""The stored formats: DDL, format versions, blob names and setting keys.

Every string in this module is part of a released file format. Changing one requires a new format version.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileFormat:
    """The identification and initial tables of one kind of SQLite file."""

    application_id: int  # PRAGMA application_id
    version: int  # PRAGMA user_version
    initial_version: int  # the oldest version that is read
    statements: tuple[str, ...]  # DDL that creates `initial_version`
    migration_statements: tuple[str, ...]  # DDL that upgrades `initial_version` to `version`


# The index file

# Increment this when a reader's output changes, and enter the new value for the affected extensions.
READER_VERSION = 2
INITIAL_READER_VERSION = 1  # release 0.1.0
# `index` reads a page again if an older reader produced it.
MIN_READER_VERSIONS = {".pdf": 2, ".dxf": 2, ".svg": 2, ".tif": 2, ".tiff": 2}
# The formats whose page coordinates depend on the reader: it selects a resolution, or fits the content.
RENDERED_COORDINATE_EXTENSIONS = frozenset({".dxf", ".svg"})
FITTED_COORDINATE_EXTENSIONS = frozenset({".dxf"})  # an equal page size does not imply equal coordinates
_READER_VERSION_COLUMN = f"reader_version INTEGER NOT NULL DEFAULT {INITIAL_READER_VERSION}"

INDEX_FORMAT_VERSION = 4
INDEX_FORMAT = FileFormat(
    application_id=int.from_bytes(b"dspt", "big"),
    version=INDEX_FORMAT_VERSION,
    initial_version=3,
    statements=(
        "CREATE TABLE settings (key TEXT PRIMARY KEY, value)",
        "CREATE TABLE roots (path BLOB PRIMARY KEY, is_mount INTEGER NOT NULL)",
        """CREATE TABLE documents (
            id INTEGER PRIMARY KEY, path BLOB NOT NULL, stamp TEXT NOT NULL, digest TEXT NOT NULL,
            page_count INTEGER)""",
        "CREATE INDEX documents_by_path ON documents (path)",
        """CREATE TABLE pages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE, number INTEGER NOT NULL,
            width NUMERIC, height NUMERIC, columns INTEGER, rows INTEGER, dpi REAL,
            UNIQUE (document, number))""",
        """CREATE TABLE blobs (
            page INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE, name TEXT NOT NULL, data BLOB NOT NULL,
            PRIMARY KEY (page, name))""",
        """CREATE TABLE omissions (
            document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE, number INTEGER NOT NULL,
            cause TEXT NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (document, number))""",
    ),
    migration_statements=(
        f"ALTER TABLE documents ADD COLUMN {_READER_VERSION_COLUMN}",
        f"ALTER TABLE pages ADD COLUMN {_READER_VERSION_COLUMN}",
        "ALTER TABLE pages ADD COLUMN content_digest TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE pages ADD COLUMN is_damaged INTEGER NOT NULL DEFAULT 0",
        # Not a column of `blobs`, because filling one in would rewrite every blob.
        """CREATE TABLE checksums (
            page INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE, name TEXT NOT NULL,
            checksum BLOB NOT NULL, PRIMARY KEY (page, name)) WITHOUT ROWID""",
        """CREATE TABLE page_cache (
            page INTEGER NOT NULL REFERENCES pages ON DELETE CASCADE, name TEXT NOT NULL,
            checksum BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (page, name))""",
    ),
)

# The tables of the derived indexes are created by their first write.
CREATE_HYPERGRAPH_TABLE = """CREATE TABLE IF NOT EXISTS hypergraph (
    part TEXT, page INTEGER, data, PRIMARY KEY (part, page))"""
CREATE_SHARDS_TABLE = """CREATE TABLE IF NOT EXISTS shards (
    block INTEGER NOT NULL, pages INTEGER NOT NULL, last INTEGER NOT NULL, data BLOB NOT NULL)"""

# Values of `blobs.name`
POSTINGS_BLOB = "postings"
TILES_BLOB = "tiles"
STROKES_BLOB = "strokes"
TEXT_BLOB = "text"
SHEET_NAME_BLOB = "sheet name"
LAYOUT_GRAPH_BLOB = "summary"
GRAPH_BLOB = "graph"

# Values of `settings.key`
KIND_SETTING = "kind"  # "drawings" or "graphs"
MODEL_SETTING = "model"  # the serialized vocabulary
GENERATION_SETTING = "generation"  # incremented by every change to the set of pages
REFRESHED_SETTING = "refreshed"  # the generation at which the derived indexes were last updated
HOME_SETTING = "home"  # the directory of the index file at its last write
EDGE_VOCABULARY_SETTING = "lexicon"  # in an index of graphs
LAST_FITTED_PAGE_SETTING = "lexicon page"  # the largest page id when the edge vocabulary was fitted
CHECKSUM_SETTING = "checksum of {}"  # the checksum of another setting or of a derived index
HYPERGRAPH_REVISION_SETTING = "hypergraph revision"

# Values of `hypergraph.part`
EMBEDDING_MODEL_PART = "space"
PARAMETERS_PART = "numbers"
EMBEDDING_PART = "vector"
HYPEREDGE_PART = "hyperedge"

# The review file

REVIEW_SUFFIX = ".review"
REVIEW_FORMAT_VERSION = 2
REVIEW_VERSIONED_TABLES = ("symbols", "symbol_edits", "examples", "decisions")

# The ids of the steps that inserted and deleted a row. `ended` is NULL while the row is live.
_VERSION_COLUMNS = "made INTEGER NOT NULL, ended INTEGER"

REVIEW_FORMAT = FileFormat(
    application_id=int.from_bytes(b"dsrv", "big"),
    version=REVIEW_FORMAT_VERSION,
    initial_version=1,
    statements=(
        """CREATE TABLE steps (
            id INTEGER PRIMARY KEY, label TEXT NOT NULL, time TEXT DEFAULT CURRENT_TIMESTAMP)""",
        f"""CREATE TABLE symbols (
            id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, colour TEXT NOT NULL,
            hidden INTEGER NOT NULL DEFAULT 0, {_VERSION_COLUMNS})""",
        f"""CREATE TABLE examples (
            id INTEGER PRIMARY KEY AUTOINCREMENT, symbol INTEGER NOT NULL, counter INTEGER NOT NULL,
            png BLOB NOT NULL, {_VERSION_COLUMNS})""",
        f"""CREATE TABLE decisions (
            id INTEGER PRIMARY KEY AUTOINCREMENT, verdict TEXT NOT NULL, symbol INTEGER,
            document TEXT NOT NULL, page INTEGER NOT NULL, digest TEXT NOT NULL, width REAL, height REAL,
            x0 REAL, y0 REAL, x1 REAL, y1 REAL, {_VERSION_COLUMNS})""",
    ),
    migration_statements=(
        # The context in which a page was reviewed: the directory of the review file, and the other indexed
        # pages with the same content, as JSON: [[document, page], ...]
        """CREATE TABLE page_origins (
            document TEXT NOT NULL, page INTEGER NOT NULL, digest TEXT NOT NULL, home TEXT NOT NULL,
            copies TEXT NOT NULL, PRIMARY KEY (document, page, digest))""",
        # The index's blobs of a reviewed page that has left it, until the decisions move to its next revision
        """CREATE TABLE page_images (
            content_digest TEXT PRIMARY KEY, dpi REAL, tiles BLOB NOT NULL, text BLOB)""",
        # A symbol's live row here overrides its name and color, so that a rename can be undone
        f"""CREATE TABLE symbol_edits (
            id INTEGER PRIMARY KEY AUTOINCREMENT, symbol INTEGER NOT NULL, name TEXT NOT NULL,
            colour TEXT NOT NULL, {_VERSION_COLUMNS})""",
        "ALTER TABLE symbols ADD COLUMN origin TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE examples ADD COLUMN context BLOB",
        "ALTER TABLE decisions ADD COLUMN content_digest TEXT NOT NULL DEFAULT ''",
        f"ALTER TABLE decisions ADD COLUMN {_READER_VERSION_COLUMN}",
    ),
)
