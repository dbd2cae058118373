"""Compose's logins, on servers that other tests share."""

import json
import re
import secrets
from urllib.parse import urlsplit


def file_in(config, name):
    """What compose puts in a container. Its `config` command prints each $ doubled."""
    return config["configs"][name]["content"].replace("$$", "$")


def on_shared_database(text, database_url):
    """Roles belong to the whole server, so each test's get names of their own."""
    place = database_url.rpartition("@")[2]
    text = re.sub(r"postgresql://handrail:\w+@postgres:5432/handrail", database_url, text)
    text = re.sub(r"\b(handrail_(review|tools)):", rf"\1_{secrets.token_hex(4)}:", text)
    return text.replace("postgres:5432/handrail", place)


def on_shared_broker(text, broker, vhost):
    """Adds the services' users to that virtual host, with compose's permissions."""
    definitions = json.loads(file_in(json.loads(text), "rabbitmq-users"))
    for user, permissions in zip(definitions["users"], definitions["permissions"], strict=True):
        name = f"{user['name']}_{vhost}"
        broker.api("PUT", f"/users/{name}", user)
        broker.api("PUT", f"/permissions/{vhost}/{name}", permissions)
    for port, url in ((5672, broker.url), (5552, broker.stream_url)):
        place = urlsplit(url).netloc.rpartition("@")[2]
        text = re.sub(rf"(:\w+)@rabbitmq:{port}/", rf"_{vhost}\1@{place}/{vhost}", text)
    return text
