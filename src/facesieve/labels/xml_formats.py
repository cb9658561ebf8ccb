"""Pascal VOC, and dlib's imglab files."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from facesieve.errors import LabelError
from facesieve.labels.entries import Entry, at, face, is_face_class, is_set, stated_size


def _parse(path: Path) -> Element:
    """The document, with each element's file and line in its "where" attribute."""
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler = lambda tag, attributes: builder.start(
        tag, attributes | {"where": f"{path}, line {parser.CurrentLineNumber}"}
    )
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(path.read_bytes(), True)
    except expat.ExpatError as error:
        raise LabelError(f"{path}, line {error.lineno}: not valid XML ({expat.ErrorString(error.code)})") from None
    return builder.close()


def read_xml(paths: list[Path]) -> Iterator[tuple[Path, Entry]]:
    roots = [_parse(path) for path in paths]
    classes = {each.findtext("name", "") for root in roots for each in root.findall("object")}
    for path, root in zip(paths, roots, strict=True):
        if root.tag == "annotation":
            yield path, _from_voc(path, root, classes)
        elif root.tag == "dataset":
            yield from ((path, _from_dlib(image)) for image in root.iter("image"))
        else:
            raise LabelError(f"{path}: neither Pascal VOC (<annotation>) nor dlib (<dataset>), but <{root.tag}>")


def _from_voc(path: Path, root: Element, classes: set[str]) -> Entry:
    # Files get renamed in pairs while the name inside goes stale, so the file's own name is tried too.
    entry = Entry(str(path), root.findtext("filename", "").strip() or path.stem, other_name=path.stem)
    with at(str(path)):
        entry.size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    for each in root.findall("object"):
        with at(each.attrib["where"]):
            if is_face_class(each.findtext("name", ""), classes):
                box = [each.findtext(f"bndbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax")]
                entry.faces.append(face(box, is_set(each.findtext("difficult"))))
    return entry


def _from_dlib(image: Element) -> Entry:
    with at(image.attrib["where"]) as where:
        entry = Entry(where, image.attrib["file"], frame="stored")  # dlib does not read the EXIF orientation
    for box in image.findall("box"):
        with at(box.attrib["where"]):
            parts = sorted(box.findall("part"), key=lambda part: part.attrib["name"].zfill(3))
            points = [(part.attrib["x"], part.attrib["y"]) for part in parts] if len(parts) == 68 else None
            sides = [box.attrib[name] for name in ("left", "top", "width", "height")]
            entry.faces.append(face(sides, is_set(box.get("ignore")), points, sized=True))
    return entry
