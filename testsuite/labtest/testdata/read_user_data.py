"""Prints what cloud-init makes of each file in the current folder, as JSON by the file's name. It runs no module."""

import json
import os
import tempfile

from cloudinit import handlers, helpers, user_data
from cloudinit.distros import ug_util
from cloudinit.handlers.cloud_config import CloudConfigPartHandler
from cloudinit.handlers.jinja_template import JinjaTemplatePartHandler


class Distro:
    def get_default_user(self):
        return {"name": "root"}


def read(data, paths):
    configs = CloudConfigPartHandler(paths)
    templates = JinjaTemplatePartHandler(paths, sub_handlers=[configs])
    scripts = []

    def handle(_, filename, payload, headers):
        kind = headers["Content-Type"]
        handler = {"text/cloud-config": configs, "text/jinja2": templates}.get(kind)
        if handler:
            handler.handle_part(None, kind, filename, payload, "always", headers)
        elif payload.strip():
            scripts.append(f"{kind} {filename} {payload}")

    handlers.walk(user_data.UserDataProcessor(paths).process(data), handle, None)
    config = configs.cloud_buf or {}
    users, _ = ug_util.normalize_users_groups(config, Distro())
    config.pop("users", None)

    # Each value is listed under its path, and the items of a list share one.
    values = {"scripts": scripts}

    def add(path, value):
        if isinstance(value, dict):
            for key, inner in value.items():
                add(f"{path}.{key}", inner)
        elif isinstance(value, list):
            for item in value:
                add(path, item)
        elif value != "":
            values.setdefault(path, []).append(value if isinstance(value, str) else repr(value))

    add("config", config)
    add("users", users)
    return values


with tempfile.TemporaryDirectory() as scratch:
    paths = helpers.Paths({"cloud_dir": scratch})
    print(json.dumps({name: read(open(name, "rb").read(), paths) for name in os.listdir()}))
