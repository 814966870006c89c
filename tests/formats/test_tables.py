import pytest

from splatscore import InputError, pareto

CLEAN = "method,scene,psnr,gaussians\na,x,27.205,1200\na,y,30.5,1400\nb,x,26.125,2500000\nb,y,29,2700000\n"


def values(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return {point.name: point.values for point in pareto(tmp_path / "t.csv").points}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").replace("2500000", "2.500.000"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1200", '"1,200"').replace("2500000", "2 500 000"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Results, final,,\n,,,\n\n" + CLEAN.replace("\nb,x", "\n,,,\nb,x") + "Measured in May,,,\n",
        CLEAN.replace("method,scene,psnr", " Method ,SCENE,PSNR (dB) ↑").replace("a,y", "A,Y"),
        CLEAN.replace("a,y,30.5", "ａ,y,３０．５"),
        CLEAN + "Total,,112.83,5202600\n",
        CLEAN.replace("\na,x", "\n,,dB,\na,x"),
        CLEAN + "a,Mean,28.85,1300\n",
        CLEAN.replace("\nb,x", "\nmethod,scene,psnr,gaussians\nb,x"),
        "method,metric,value\na,PSNR,28.8525\na,gaussians,1300\nb,PSNR,27.5625\nb,gaussians,2.6e6\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    assert values(tmp_path, text) == {
        "a": {"psnr": pytest.approx(28.8525), "gaussians": 1300},
        "b": {"psnr": pytest.approx(27.5625), "gaussians": 2_600_000},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("method,psnr\n", "no rows"),
        ("method,psnr\na,27,2\n", "line 2: 3 cells"),
        ("method,psnr,ssim\na,27.2,0.9\nb,2", "line 3: 2 cells"),
        ('method,psnr\na,"27,205"\n', "decimals or thousands"),
        ("method;psnr\na;27,2\nb;27.3\n", "both decimal points and decimal commas"),
        ("method,psnr\na,27.2 ± 0.1\n", "line 2: psnr is '27.2 ± 0.1'"),
        ("method,psnr\na,27\n,28\n", "line 3: method is empty"),
        ("method,psnr\na,27\na,28\n", "line 3: an earlier row"),
        ("method,psnr,PSNR\na,1,2\n", "two columns"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        values(tmp_path, text)
