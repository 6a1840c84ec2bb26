"""Lays out one tiny package for each of pip, conda and R, as their repositories would."""

import hashlib, io, json, os, sys, tarfile, zipfile

os.chdir(sys.argv[1])


def archive(path, mode, files):
    with tarfile.open(path, mode) as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))


for folder in ["wheels", "conda/noarch", "conda/linux-64", "cran/src/contrib"]:
    os.makedirs(folder)

with zipfile.ZipFile("wheels/tiny-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("tiny.py", "")
    wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
    wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("tiny-1.dist-info/RECORD", "")

index = {"name": "tiny", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
package = "conda/noarch/tiny-1-0.tar.bz2"
archive(package, "w:bz2", {"info/index.json": json.dumps(index), "info/files": "tiny.txt\n", "tiny.txt": "tiny"})
content = open(package, "rb").read()
index.update(size=len(content), sha256=hashlib.sha256(content).hexdigest())
json.dump({"packages": {os.path.basename(package): index}}, open("conda/noarch/repodata.json", "w"))
json.dump({"packages": {}}, open("conda/linux-64/repodata.json", "w"))

description = "Package: tiny\nVersion: 1.0\n"
archive("cran/src/contrib/tiny_1.0.tar.gz", "w:gz", {"tiny/DESCRIPTION": description, "tiny/NAMESPACE": ""})
open("cran/src/contrib/PACKAGES", "w").write(description)
