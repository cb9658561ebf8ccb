"""Rewriting a still keeps its depth, colours, resolution and projection, and holds one page at a time."""

import io
import struct
import tracemalloc
import warnings
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from conftest import SAMPLE, iou
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageSequence

import facesieve
from facesieve.images.arrays import to_8_bits, to_rgb
from facesieve.images.editable import EditablePage
from facesieve.images.files import open_image, read_page
from facesieve.images.writing import rewrite_image, write_pages

pillow_heif.register_heif_opener()

PATCH = np.s_[:8, :8]
REST = np.s_[32:]
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
PANORAMA = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    "<rdf:Description xmlns:GPano='http://ns.google.com/photos/1.0/panorama/' GPano:PoseHeadingDegrees='123.5'>"
    "<GPano:ProjectionType>equirectangular</GPano:ProjectionType><GPano:FullPanoWidthPixels>{}"
    "</GPano:FullPanoWidthPixels><GPano:CroppedAreaImageWidthPixels>160</GPano:CroppedAreaImageWidthPixels>"
    "<exif:GPSLatitude>51,30N</exif:GPSLatitude></rdf:Description></rdf:RDF></x:xmpmeta>"
)


@pytest.fixture
def small(photo):
    return photo[40:200, 150:310].copy()


@pytest.fixture
def deep(small):
    """Sixteen bits, of which the low eight matter too."""
    return small.astype(np.uint16) * 256 + np.random.default_rng(0).integers(256, size=small.shape, dtype=np.uint16)


def rewritten(path, suffix=None, notices=()):
    """A copy of the file with a corner of each page painted in one of its colours."""

    def paint(_, page):
        page.samples[PATCH] = page.samples[-1, -1]

    target = path.with_name("out" + (suffix or path.suffix))
    said = rewrite_image(path, target, paint)
    assert len(said) == len(notices) and all(part in text for part, text in zip(notices, said, strict=True))
    return target


def painted(samples):
    samples = samples.copy()
    samples[PATCH] = samples[-1, -1]
    return samples


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def with_chunk(png, kind, content):
    chunk = struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
    return png[:33] + chunk + png[33:]


def as_pq(rgb):
    """sRGB as a PQ signal from 0 to 1, with BT.2020's primaries and white at 203 nits."""
    linear = np.where(rgb <= 10, rgb / 255 / 12.92, ((rgb / 255 + 0.055) / 1.055) ** 2.4)
    wide = linear @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]).T
    power = (wide * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def spoilt(samples, value, where=np.s_[5, 5]):
    samples[where] = value
    return samples


DEEP_KINDS = {
    "one saturated pixel": lambda gray: spoilt(gray.astype(np.uint16) * 4, 65535),
    "hot column": lambda gray: spoilt(gray.astype(np.uint16) * 16, 50000, np.s_[:, 9]),
    "saturated band": lambda gray: spoilt(gray.astype(np.uint16) * 16, 65535, np.s_[400:]),
    "thermal offset": lambda gray: gray.astype(np.uint16) * 2 + 29000,
    "offset and blank border": lambda gray: spoilt(gray.astype(np.uint16) + 7000, 0, np.s_[:, 400:]),
    "hot lamp": lambda gray: spoilt(gray.astype(np.uint16) + 7000, np.arange(40) * 900 + 20000, np.s_[400:440, :40]),
    "signed": lambda gray: spoilt(gray.astype(np.int16) * 3 - 400, -32768),
    "degrees with no data": lambda gray: spoilt(spoilt(gray.astype(np.float32) / 20 + 18, np.nan), -9999, np.s_[480:]),
}


@pytest.mark.parametrize("kind", DEEP_KINDS)
def test_deep_data_is_scaled_by_its_bulk(photo, tmp_path, kind):
    samples = DEEP_KINDS[kind](photo[..., 1])
    tifffile.imwrite(path := tmp_path / "a.tif", samples)
    assert difference(read_page(path).pixels[40:200, 150:310, 0], photo[40:200, 150:310, 1]) < 20
    (outcome,) = facesieve.blur_files(path, tmp_path / "out", threshold=0.5, min_face=60)
    after = tifffile.imread(outcome.outputs[0])
    assert after.dtype == samples.dtype and (after != samples)[80:160, 190:260].mean() > 0.9
    assert np.array_equal(after[300:], samples[300:])


def test_a_small_warm_face_in_a_cold_scene_is_not_clipped(small):
    scene = np.random.default_rng(0).integers(29000, 29006, (1000, 1000), np.uint16)
    face = cv2.resize(small[..., 1], (40, 40), interpolation=cv2.INTER_AREA)
    scene[500:540, 500:540] = 29500 + face.astype(np.uint16)
    assert to_rgb(scene)[500:540, 500:540].std() > 0.8 * face.std()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arrays(st.sampled_from([np.uint16, np.int16, np.int64, np.uint32, np.float32, np.float64]), (5, 6)))
def test_scaling_keeps_the_order_of_any_values(samples):
    known = ~np.isnan(samples)
    grays = to_8_bits(samples)[known][np.argsort(samples[known])]
    assert (np.diff(grays.astype(int)) >= 0).all()


@pytest.mark.parametrize(
    "options",
    [
        {"planarconfig": "separate"},
        {"planarconfig": "separate", "compression": "lzw", "tile": (64, 64), "byteorder": ">"},
        {"compression": "zstd", "predictor": True, "bigtiff": True},
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.float32])
def test_tiff_layouts(small, tmp_path, options, dtype):
    samples = (small / 255 * (1 if dtype == np.float32 else np.iinfo(dtype).max)).astype(dtype)
    stored = np.moveaxis(samples, 2, 0) if "planarconfig" in options else samples
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="rgb", description="Secret", **options)
    assert difference(read_page(path).pixels, small) < 0.6
    output = rewritten(path)
    assert np.array_equal(tifffile.imread(output), painted(samples)) and b"Secret" not in output.read_bytes()


@pytest.mark.parametrize(("dtype", "bands"), [(np.uint16, 6), (np.float16, 3), (np.float64, 3), (np.uint32, 4)])
def test_a_planar_tiffs_face_is_hidden_in_every_band(photo, tmp_path, dtype, bands):
    planes = np.moveaxis(photo[:256, 100:356, np.arange(bands) % 3], 2, 0).astype(dtype) * 16
    tifffile.imwrite(path := tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    (outcome,) = facesieve.blur_files(path, tmp_path / "out", threshold=0.5, min_face=60)
    changed = np.moveaxis(tifffile.imread(outcome.outputs[0]), 2, 0) != planes
    assert changed[:, 80:160, 90:160].mean((1, 2)).min() > 0.8 and not changed[:, 240:].any()


@pytest.mark.parametrize("codec", ["png", "jpeg2k"])
def test_a_deep_file_that_is_cut_short_fails(deep, codec):
    content = getattr(imagecodecs, f"{codec}_encode")(deep)
    with pytest.raises(facesieve.ImageError, match="cannot be decoded"):
        read_page(content[: len(content) // 2])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero(small, tmp_path, dtype):
    stored = ~(small[..., 1].astype(dtype) * (np.iinfo(dtype).max // 255))
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="miniswhite")
    assert np.array_equal(read_page(path).pixels[..., 0], small[..., 1])
    with tifffile.TiffFile(rewritten(path)) as tiff:
        assert tiff.pages[0].photometric == 0 and np.array_equal(tiff.asarray(), painted(stored))
    assert np.array_equal(read_page(rewritten(path, ".png")).pixels[..., 0], painted(small[..., 1]))


def test_each_tiff_page_keeps_its_own_depth_profile_and_resolution(small, deep, tmp_path):
    five_bands = np.dstack([deep, deep[..., :2]])
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        tiff.write(deep, resolution=(300, 300), iccprofile=ADOBE_RGB)
        tiff.write(small[::4, ::4], subfiletype=1)  # a thumbnail
        tiff.write(small[..., 0] > 128, resolution=(204, 98))
        tiff.write(five_bands, photometric="rgb", extrasamples=[0, 0], planarconfig="contig")
    with tifffile.TiffFile(rewritten(path)) as tiff:
        first, fax, bands = tiff.pages
        assert [page.resolution for page in (first, fax)] == [(300, 300), (204, 98)]
        assert (first.iccprofile, fax.iccprofile, fax.bitspersample) == (ADOBE_RGB, None, 1)
        assert np.array_equal(first.asarray(), painted(deep)) and np.array_equal(bands.asarray(), painted(five_bands))
        assert np.array_equal(fax.asarray(), painted(small[..., 0] > 128))


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_tiff_that_is_cut_short_fails(small, tmp_path, share):
    with tifffile.TiffWriter(whole := io.BytesIO()) as tiff:
        for _ in range(3):
            tiff.write(small, compression="deflate")
    (path := tmp_path / "a.tif").write_bytes(whole.getvalue()[: int(share * len(whole.getvalue()))])
    (outcome,) = facesieve.blur_files(path, tmp_path / "b.tif")
    assert "truncated" in outcome.error and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("channels", [[0], [0, 1], [0, 1, 2], [0, 1, 2, 0]])
@pytest.mark.parametrize("suffix", [".png", ".jp2"])
def test_sixteen_bits_with_and_without_alpha(deep, tmp_path, suffix, channels):
    samples = np.ascontiguousarray(deep[..., channels].squeeze())
    encode = imagecodecs.png_encode if suffix == ".png" else imagecodecs.jpeg2k_encode
    (path := tmp_path / f"a{suffix}").write_bytes(encode(samples))
    assert np.array_equal(imagecodecs.imread(rewritten(path)), painted(samples))


@pytest.mark.parametrize("white", [1023, 65535])
@pytest.mark.parametrize("magic", [b"P5", b"P6"])
def test_deep_ppm(deep, tmp_path, white, magic):
    samples = (deep if magic == b"P6" else deep[..., 0]) // (65536 // (white + 1))
    header = b"%s\n160 160\n%d\n" % (magic, white)
    (path := tmp_path / "a.ppm").write_bytes(header + samples.astype(">u2").tobytes())
    assert rewritten(path).read_bytes() == header + painted(samples).astype(">u2").tobytes()


def test_deep_png_keeps_profile_resolution_and_xmp_orientation(small, deep, tmp_path):
    png = imagecodecs.png_encode(np.ascontiguousarray(np.rot90(deep[:150])))
    png = with_chunk(png, b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<rdf:Description tiff:Orientation="6"/>')
    png = with_chunk(png, b"iCCP", b"p\0\0" + zlib.compress(ADOBE_RGB))
    (path := tmp_path / "a.png").write_bytes(with_chunk(png, b"pHYs", struct.pack(">IIB", 11811, 5906, 1)))
    assert difference(read_page(path).pixels, small[:150]) < 1
    for output in (rewritten(path), rewritten(path, ".tif"), rewritten(path, ".jp2")):
        with open_image(output) as image:
            page = EditablePage.of(image)
        assert np.array_equal(page.samples, painted(deep[:150])) and page.appearance.icc_profile == ADOBE_RGB
        assert Image.open(output).info["dpi"] == pytest.approx((150, 300), abs=0.1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_profile_and_projection_stay_and_position_and_heading_go(small, tmp_path, suffix):
    xmp = PANORAMA.format(160).encode()
    Image.fromarray(small).save(path := tmp_path / "a.jpg", xmp=xmp, icc_profile=ADOBE_RGB)
    if suffix != ".jpg":
        path = rewritten(path, suffix).rename(tmp_path / f"a{suffix}")
    output = rewritten(path)
    info = Image.open(output).info
    assert info["icc_profile"] == ADOBE_RGB and b'GPano:ProjectionType="equirectangular"' in info["xmp"]
    assert b"123.5" not in info["xmp"] and b"GPS" not in info["xmp"] and read_page(output).wraps


def test_part_of_a_panorama_does_not_wrap(small, tmp_path):
    Image.fromarray(small).save(path := tmp_path / "a.jpg", xmp=PANORAMA.format(400).encode())
    assert not read_page(path).wraps and not read_page(SAMPLE).wraps


def test_what_a_format_cannot_hold_is_converted_and_said(deep, tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.tif", np.full_like(deep, (200 * 257, 100 * 257, 50 * 257)), iccprofile=ADOBE_RGB
    )
    output = rewritten(path, ".bmp", notices=["8 bits", "sRGB"])
    assert Image.open(output).getpixel((50, 50)) == pytest.approx((227, 100, 42), abs=2)


def test_a_cameras_adobe_rgb_tag_becomes_a_profile(small, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0xA001: 65535, 0xA005: {1: "R03"}})
    Image.fromarray(small).save(path := tmp_path / "a.jpg", exif=exif)
    assert Image.open(rewritten(path)).info["icc_profile"][128:] == ADOBE_RGB[128:]


def save_pq(rgb, path):
    signal = as_pq(rgb)
    if path.suffix == ".png":
        png = imagecodecs.png_encode(np.rint(signal * 65535).astype(np.uint16))
        path.write_bytes(with_chunk(png, b"cICP", bytes([9, 16, 0, 1])))
    elif path.suffix == ".avif":
        samples = np.rint(signal * 1023).astype(np.uint16)
        path.write_bytes(imagecodecs.avif_encode(samples, 95, speed=10, bitspersample=10, primaries=9, transfer=16))
    else:
        tags = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9, "full_range_flag": 1}
        content = np.rint(signal * 65535).astype(np.uint16).tobytes()
        pillow_heif.encode("RGB;16", rgb.shape[1::-1], content, path, quality=90, chroma=444, **tags)


@pytest.mark.parametrize("suffix", [".png", ".avif", ".heic"])
def test_hdr_keeps_its_tags_and_depth_or_is_converted(small, tmp_path, suffix):
    save_pq(small, path := tmp_path / f"a{suffix}")
    with open_image(output := rewritten(path)) as image:
        page = EditablePage.of(image)
    assert page.appearance.cicp == (9, 16) and page.is_deep
    assert difference(page.samples[REST] / page.full_scale, as_pq(small)[REST]) < 0.005
    assert difference(np.array(Image.open(rewritten(path, ".jpg", ["8 bits", "sRGB"])))[REST], small[REST]) < 4
    faces = facesieve.detect(small)
    assert difference(facesieve.crop(output, faces=faces), facesieve.crop(small, faces=faces)) < 4
    assert difference(facesieve.align(output, faces), facesieve.align(small, faces)) < 4


@pytest.mark.parametrize(("suffix", "quality"), [(".webp", 50), (".webp", 90), (".avif", 75), (".heic", 60)])
def test_lossy_files_keep_their_format_and_about_their_size(photo, tmp_path, suffix, quality):
    Image.fromarray(photo[:256, 100:356]).save(path := tmp_path / f"a{suffix}", quality=quality)
    before, after = Image.open(path), Image.open(output := rewritten(path))
    assert after.format == before.format and 0.8 < output.stat().st_size / path.stat().st_size < 1.6
    assert difference(np.array(before)[REST], np.array(after)[REST]) < 2.5


@pytest.mark.parametrize("suffix", [".webp", ".qoi", ".png"])
def test_lossless_files_keep_every_pixel_and_alpha(small, tmp_path, suffix):
    samples = np.dstack([small, small[..., 0]])
    Image.fromarray(samples).save(path := tmp_path / f"a{suffix}", lossless=True, exact=True)
    assert np.array_equal(Image.open(rewritten(path)), painted(samples))


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
@pytest.mark.parametrize("transparent", [False, True])
def test_animations_keep_their_frames_and_timing(small, tmp_path, suffix, transparent):
    frames = []
    for number in range(4):
        samples = np.dstack([small // 64 * 64, np.full(small.shape[:2], 255, np.uint8)])
        samples[40 + 20 * number :][:30, 50:90] = (0, 0, 0, 0) if transparent else (255, 0, 0, 255)
        frames.append(Image.fromarray(samples))
    options = {"duration": [50, 120, 30, 900], "loop": 3, "lossless": True, "disposal": 2 if suffix == ".gif" else 0}
    frames[0].save(path := tmp_path / f"a{suffix}", save_all=True, append_images=frames[1:], **options)
    output = Image.open(rewritten(path))
    assert output.info["loop"] == 3
    for before, after, duration in zip(frames, ImageSequence.Iterator(output), options["duration"], strict=True):
        expected, got = painted(np.array(before)), np.array(after.convert("RGBA"))
        assert np.array_equal(got * (got[..., 3:] > 0), expected) and after.info["duration"] == duration


@pytest.mark.parametrize("suffix", [".tif", ".gif", ".png", ".webp"])
def test_pages_are_held_one_at_a_time(tmp_path, suffix):
    def peak_for(count):
        pages = (EditablePage(np.full((200, 200, 3), 3 * number, np.uint8), "RGB") for number in range(count))
        write_pages(pages, path := tmp_path / f"a{suffix}")
        tracemalloc.start()
        output = rewritten(path)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert Image.open(output).n_frames == count
        return peak

    assert peak_for(40) < peak_for(4) + 5 * 200 * 200 * 3


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_data(photo, options):
    Image.fromarray(photo).save(file := io.BytesIO(), "JPEG", **options)
    content = file.getvalue()
    for shrink in (1, 2):
        for cut in (content[:-2], content[:-1], content[:-2] + bytes(100)):
            assert np.array_equal(read_page(cut, shrink).pixels, read_page(content, shrink).pixels)
    for end in (len(content) // 2, len(content) - 200, content.rfind(b"\xff\xd3") % (len(content) - 300)):
        with pytest.raises(facesieve.ImageError, match="truncated"):
            read_page(content[:end])


def test_a_turned_jpeg_with_a_mistyped_tag(photo, tmp_path):
    entries = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # text for a ratio
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + entries + bytes(4)
    Image.fromarray(np.rot90(photo)).save(path := tmp_path / "a.jpg", exif=exif)
    assert iou(facesieve.detect(path).boxes[0]) > 0.7 and iou(facesieve.detect(rewritten(path)).boxes[0]) > 0.7


@pytest.mark.parametrize("orientation", range(1, 9))
def test_reduced_decoding_keeps_the_size_and_the_places(orientation):
    stored = np.zeros((200, 193), np.uint8)  # both sides come out as 25
    stored[40:80, 96:160] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(file := io.BytesIO(), "JPEG", exif=exif)
    whole, reduced = read_page(file.getvalue()), read_page(file.getvalue(), 8)
    assert (reduced.width, reduced.height, reduced.shrink) == (whole.width, whole.height, 8)
    centres = [(np.argwhere(page.pixels[..., 0] > 128).mean(0) + 0.5) * page.shrink for page in (whole, reduced)]
    assert np.abs(centres[0] - centres[1]).max() <= 1


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".gif", ".webp"])
def test_pillows_pixel_limit_is_left_to_the_program_and_does_not_apply(small, tmp_path, monkeypatch, suffix):
    Image.fromarray(small).convert("P" if suffix == ".tif" else "RGB").save(path := tmp_path / f"a{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with warnings.catch_warnings(action="error"):
        assert read_page(path).width == read_page(rewritten(path)).width == 160
    with pytest.raises(Image.DecompressionBombError):
        Image.open(path)


def test_a_heic_keeps_its_pages_and_a_long_one_is_tiled(small, tmp_path):
    pages = [Image.fromarray(small), Image.fromarray(np.tile(small[:64], (1, 27, 1)))]
    options = {"primary_index": 1, "enc_params": {"preset": "ultrafast"}}
    pages[0].save(path := tmp_path / "a.heic", save_all=True, append_images=pages[1:], **options)
    output = pillow_heif.open_heif(rewritten(path))
    assert [page.size for page in output] == [page.size for page in pages]
    assert output.primary_index == 1 and output[1].info["tiling"]["tile_width"] == 512


def test_a_heic_with_too_many_pixels_in_all_is_refused(small, tmp_path):
    with pytest.raises(facesieve.ImageError, match="300 megapixels in all"):
        write_pages([EditablePage(small, "RGB")] * 2, tmp_path / "a.heic", count=20_000)
    assert not any(tmp_path.iterdir())


def test_a_deep_avif_with_a_profile_loses_its_depth_and_says_so(small, deep, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", deep, iccprofile=ADOBE_RGB)
    output = Image.open(rewritten(path, ".avif", ["8 bits"]))
    assert output.info["icc_profile"] == ADOBE_RGB and difference(np.array(output)[REST], small[REST]) < 3


def test_a_face_under_transparent_pixels_is_hidden(photo, tmp_path):
    Image.fromarray(np.dstack([photo, np.zeros_like(photo[..., 0])])).save(path := tmp_path / "a.png")
    facesieve.blur_files(path, output := tmp_path / "b.png", min_face=60)
    after = np.array(Image.open(output))
    assert difference(after[80:160, 190:260, :3], photo[80:160, 190:260]) > 10 and not after[..., 3].any()
