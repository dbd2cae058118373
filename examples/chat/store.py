"""The app's own record of each conversation. Handrail keeps none."""

import os
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic_ai.messages import ModelMessagesTypeAdapter


@contextmanager
def _transaction():
    path = os.environ.get("CHAT_STORE", Path(__file__).with_name("chats.sqlite3"))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS chats (customer TEXT PRIMARY KEY, messages BLOB)")
        yield db


def load(customer):
    with _transaction() as db:
        row = db.execute("SELECT messages FROM chats WHERE customer = ?", (customer,)).fetchone()
    return ModelMessagesTypeAdapter.validate_json(row[0]) if row else []


def save(customer, messages):
    with _transaction() as db:
        saved = ModelMessagesTypeAdapter.dump_json(messages)
        db.execute("INSERT OR REPLACE INTO chats VALUES (?, ?)", (customer, saved))
