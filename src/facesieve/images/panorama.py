"""The GPano tags, by which viewers know a 360-degree photo."""

import re

from PIL import Image

_NAMESPACE = "http://ns.google.com/photos/1.0/panorama/"
_KEPT = (  # how to project the picture; not its compass heading, dates, software or source photos
    *("ProjectionType", "UsePanoramaViewer", "FullPanoWidthPixels", "FullPanoHeightPixels"),
    *("CroppedAreaImageWidthPixels", "CroppedAreaImageHeightPixels", "CroppedAreaLeftPixels", "CroppedAreaTopPixels"),
    *("PosePitchDegrees", "PoseRollDegrees", "InitialHorizontalFOVDegrees"),
)
_ROUND = ("equirectangular", "cylindrical")
# As an attribute or as an element, under any prefix.
_TAG = re.compile(rf""":({"|".join(_KEPT)})\s{{0,9}}(?:=\s{{0,9}}["']|>)\s{{0,99}}([\w.+-]{{1,40}})""", re.ASCII)


def projection_of(image: Image.Image) -> dict[str, str]:
    """The current page's projection tags, by name. Empty for an ordinary photo."""
    xmp = image.info.get("xmp") or image.info.get("XML:com.adobe.xmp") or ""
    text = xmp.decode("latin-1") if isinstance(xmp, bytes) else str(xmp)
    return dict(_TAG.findall(text)) if _NAMESPACE in text else {}


def is_full_circle(projection: dict[str, str]) -> bool:
    """Whether these tags describe a picture whose left and right edges meet."""
    if not projection or projection.get("ProjectionType", _ROUND[0]).lower() not in _ROUND:
        return False
    try:
        return float(projection["CroppedAreaImageWidthPixels"]) >= 0.99 * float(projection["FullPanoWidthPixels"])
    except KeyError, ValueError:
        return True


def xmp_of(projection: dict[str, str]) -> bytes:
    """An XMP packet with these tags and nothing else. Empty if there are none."""
    if not projection:
        return b""
    tags = " ".join(f'GPano:{name}="{value}"' for name, value in projection.items())
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:GPano="{_NAMESPACE}" {tags}/></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
    ).encode()
