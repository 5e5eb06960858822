import tracemalloc
from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from signloop.base.errors import InputError
from signloop.files.readers import list_channels, open_recording, open_recordings
from signloop.files.writers import open_writer

SAMPLES = [0.5, -1.25, 2.0]
PLAIN = "time (s),ecg (mV)\n0,0.5\n0.01,-1.25\n0.02,2\n"
BODY = PLAIN.partition("\n")[2]
INDEXED = "0,0.5\n1,-1.25\n2,2\n"


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return tmp_path / "in.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace("\n", "\n\n"),
        PLAIN.replace("\n", "\n,\n"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace("\n", ",ok\n"),
        "# " + PLAIN.replace(",", "   ") + "# the end\n",
        "12 lead ECG\n2024-03-04\nGain,200\n\n" + PLAIN,
        "time,ecg\ns,mV\n" + BODY,
        "time,ecg\n[s],[mV]\n" + BODY,
        "time_s,ecg_mV\n-,-\n" + BODY,
        'Time [ms],"ecg [mV]"\n"0","0,5"\n"10","-1,25"\n"20","2"\n',
        "ecg_mV,t\n0.5,0\n-1.25,0.01\n2,0.02\n",
        ",time,ecg_mV\n0,0,0.5\n1,0.01,-1.25\n2,0.02,2\n",
        "X,ecg,Start,Increment,\nSequence,mV,0,1e-2,\n" + INDEXED,
        "# Sample rate: 0.1 kHz\nsample,ecg_mV\n" + INDEXED,
        "Sample Interval,10 ms\nVertical Units,mV\necg\n0.5\n-1.25\n2\n",
        "Sample Interval,10 ms\nVertical Units,CH1:mV\necg\n0.5\n-1.25\n2\n",
        "'Elapsed time','ecg'\n'm:ss.mmm','mV'\n'0:00.00',0.5\n'0:00.01',-1.25\n'0:00.02',2\n",
    ],
)
def test_spellings_of_one_table(table, read, text):
    whole = read(table(text))
    assert_array_equal(whole.samples, SAMPLES)
    assert (whole.channel.name, whole.channel.unit, whole.channel.sample_rate) == ("ecg", "mV", 100)
    assert not whole.notes


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("0.5\n-1.25\n2", None),
        ("0.5\n\n-1.25\n\n2\n\n", None),
        ("level\n0,5\n-1,25\n2\n", None),
        (INDEXED, None),
        (",0\n" + INDEXED, None),
        (BODY, 100),
        ("sep=,\n" + BODY, 100),
        ("Bench run,\n" + BODY, 100),
        ("timestamp,a\n1700000000000,0.5\n1700000000010,-1.25\n1700000000020,2\n", 100),
    ],
)
def test_tables_that_say_little(table, read, text, rate):
    whole = read(table(text))
    assert_array_equal(whole.samples, SAMPLES)
    assert whole.channel.sample_rate == rate


@pytest.mark.parametrize(
    ("stamps", "start"),
    [
        (
            "2024-03-04 23:59:59.5|2024-03-05 00:00:00|2024-03-05 00:00:00.5",
            "03-04T23:59:59.500000",
        ),
        ("2024-03-04;10:00:00,0|2024-03-04;10:00:00,5|2024-03-04;10:00:01,0", "03-04T10:00:00"),
        ("04.03.2024 10:00:00|04.03.2024 10:00:00,5|04.03.2024 10:00:01", "03-04T10:00:00"),
        ("25/03/24 10:00:00|25/03/24 10:00:00.5|25/03/24 10:00:01", "03-25T10:00:00"),
        ("3/25/2024 1:00:00 PM|3/25/2024 1:00:00.5 PM|3/25/2024 1:00:01 PM", "03-25T13:00:00"),
        (
            "2024-03-31T01:59:59+01:00|2024-03-31T01:59:59.5+01:00|2024-03-31T03:00:00+02:00",
            "03-31T01:59:59+01:00",
        ),
    ],
)
def test_date_times(table, read, stamps, start):
    whole = read(table("".join(map("{};{}\n".format, stamps.split("|"), SAMPLES, strict=False))))
    assert_array_equal(whole.samples, SAMPLES)
    assert_array_equal(whole.times, [0, 0.5, 1])
    assert (whole.channel.start_date, whole.channel.sample_rate) == (f"2024-{start}", 2)
    assert not whole.notes


def test_an_ambiguous_date_is_noted(table, read):
    whole = read(table("when,a\n3/4/2024 10:00,1\n3/4/2024 10:01,5\n"))
    assert whole.channel.start_date == "2024-03-04T10:00:00"
    assert "month first" in whole.notes


@pytest.mark.parametrize(
    "text",
    [
        "time,a\n0,1\n0.1,\n0.2,3\n0.3,4\n",
        "time,a\n0,1\n0.1\n0.2,3\n0.3,4\n",
        "time,a\n0,1\n0.2,3\n0.3,4\n",
        'a\n1\n""\n3\n4\n',
        "a\n1\n\n3\n4\n\n\n",
        "a,b\n1,9\n,\n3,2\n4,7\n,\n",
    ],
)
def test_missing_samples_are_gaps(table, read, text):
    whole = read(table(text), "a")
    assert_array_equal(whole.samples, [1, np.nan, 3, 4])
    assert "1 of 4 samples are missing" in whole.notes


def test_missing_rows_are_filled_across_chunks(table, read):
    kept = np.r_[0:4096, 5000:9000, 9001:9500]
    whole = read(table("time,a\n" + "".join(f"{n / 360:.6f},{n % 7}\n" for n in kept)))
    assert whole.channel.sample_rate == 360
    assert_array_equal(np.flatnonzero(~np.isnan(whole.samples)), kept)
    assert_array_equal(whole.samples[kept], kept % 7)
    assert_allclose(whole.times, np.arange(9500) / 360, atol=1e-6)


@pytest.mark.parametrize(
    "times",
    [
        np.round(np.arange(700) / 700, 3),
        np.arange(100) // 10,
        np.zeros(5),
        np.r_[0:50, 0:50] / 10,
        np.r_[0:50, 10**9 : 10**9 + 50] / 10,
    ],
    ids=["coarse", "repeated", "stuck", "reset", "long pause"],
)
def test_uneven_times_are_kept_and_reported(table, read, times):
    whole = read(table("time (s),a\n" + "".join(f"{time},1\n" for time in times)))
    assert_array_equal(whole.times, times)
    assert "uneven" in whole.notes


def test_a_given_rate_wins_with_a_note(table, read):
    whole = read(table(PLAIN), sample_rate=250)
    assert (whole.channel.sample_rate, whole.times) == (250, None)
    assert "100 Hz" in whole.notes


def test_signals_named_like_axes_stay_signals(table):
    text = "x,T,RR (ms),sample\n0.3,20.5,800,7\n0.1,20.1,790,3\n0.2,20.3,810,5\n"
    assert list_channels(table(text)) == ["x", "T", "RR", "sample"]


@pytest.mark.parametrize("marker", ["NaN", "n/a"])
def test_nan_is_a_gap_only_on_request(table, read, marker):
    path = table(f"a\n{marker}\n1\n2\n")
    with pytest.raises(InputError, match=r"line 2 .*--nan-gaps"):
        open_recording(path)
    assert_array_equal(read(path, nan_gaps=True).samples, [np.nan, 1, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "0.03,inf\n", "line 5 .* infinite"),
        ("ERR\nERR\n1\n5\n", "'ERR' in line 1 .*--nan-gaps"),
        ("1,8,3\n4,5\n2,8,9\n", "line 2 .* 2 cells"),
        (PLAIN + "0.03,ERR\n", "'ERR' in line 5"),
        (PLAIN + "Total,1.25\n", "line 5 .*'Total'"),
        (PLAIN.replace("\n0,", "\n#DIV/0!,"), "line 2 .*DIV"),
        (PLAIN + BODY * 5 + "0.03,1,5\n", "line 20 .* 3 cells"),
        ("a\n" + "1\n" * 5000 + "x\n", "line 5002"),
        ("time\ta\n0\t1,234\n1\t2,345\n", "decimals or thousands"),
        ('time,a\n0,"1,234.5"\n1,"2,345.5"\n', "'1,234.5' in line 2"),
        ("#REF!,1\n" + BODY, "line 1 .*REF"),
        ("when,a\n2024-03-04,1\n1024-03-05,5\n", "line 3 .*1024"),
        ("a;b\n1;950\n5;1.020\n2;1.105\n", "point .* decimals or thousands"),
        ("a,b\nabout 5,7\n1,2\n3,1\n", "'about 5' in line 2"),
        ("time,a\n", "no rows"),
        ("time\n0\n0.1\n", "no signal"),
        ("time,a\n0,\n0.1,\n", "no samples"),
        ("", "empty"),
    ],
)
def test_faults_are_named_on_opening(table, text, cause):
    with pytest.raises(InputError, match=cause):
        open_recordings(table(text), ["all"])


def test_numbers_that_cannot_be_parsed_never_pass_for_gaps(table):
    with pytest.raises(InputError, match="thousands separator"):
        open_recording(table('a\n999.5\n"1,234.5"\n"2,345.5"\n7.5\n'), nan_gaps=True)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("repeats", [1, 20_000])
def test_encodings(tmp_path, read, encoding, repeats):
    text = (
        "\ufeff" * encoding.endswith("be") + "Größe (°C);état\r\n" + "1,5;é\r\n-2;€\r\n" * repeats
    )
    (tmp_path / "in.csv").write_bytes(text.encode(encoding))
    whole = read(tmp_path / "in.csv")
    assert (whole.channel.name, whole.channel.unit) == ("Größe", "°C")
    assert_array_equal(whole.samples, [1.5, -2] * repeats)


@pytest.mark.parametrize(
    ("header", "wanted", "name"),
    [
        ("x-axis,1,2\nsecond,Volt,Volt", "1", "1"),
        ("x-axis,2,1\nsecond,Volt,Volt", "2", "2"),
        ("time,1,2", "1", "1"),
        ("Time (s),102,101", "102", "102"),
        ("time,V(g),V(s)", "V(g)", "V(g)"),
        ("ChannelTitle=,ECG,Pulse\nRange=,10 V,10 V", "ECG", "ECG"),
        ('# {"fs": 100, "channels": [\n#  "left",\n#  "right"]}', "left", "left"),
        ("time,V(in),V(out)", "V(in)", "V(in)"),
        ("time,V(in),I(R1)", "v(in)", "V(in)"),
        ("time,force(left),force(right)", "force(left)", "force(left)"),
        ("time,probe (V),probe (mA)", "probe (V)", "probe (V)"),
        ("time,Volt,Volt", "0", "Volt[0]"),
        ('# {"a": {"label": ["A2"], "column": ["time", "A1", "A2"]}}\n# EndOfHeader', "A1", "A1"),
        ("# Columns: time, a, b\n# Gain: 2", "a", "a"),
        ("# Labels:= ECG EDA", "ecg", "ECG"),
        ("time,a,b\n[Data]", "a", "a"),
        ('time,"lead\nII",b', "lead II", "lead II"),
    ],
)
def test_names(table, read, header, wanted, name):
    path = table(header + "\n" + BODY.replace("\n", ",7\n"))
    whole = read(path, wanted)
    assert (whole.channel.name, whole.samples.tolist()) == (name, SAMPLES)
    assert len(set(list_channels(path))) == 2


def test_a_first_row_that_counts_is_names_only_if_the_data_do_not_fit_it(table, read):
    waves = [(np.sin(n / 9), np.cos(n / 9)) for n in range(40)]
    smooth = read(table("".join(f"{sine:g},{cosine:g}\n" for sine, cosine in waves)), "1")
    named = read(table("1,2\n" + "".join(f"{5 + b:g},{a:g}\n" for a, b in waves)), "1")
    assert (smooth.channel.name, len(smooth.samples)) == ("channel 1", 40)
    assert (named.channel.name, len(named.samples), named.samples[0]) == ("1", 40, 6)


def test_settings_for_each_column_above_an_empty_first_column(table, read):
    header = "TraceName,CH1,CH2\nVUnit,V,A\nSampleRate,50,50\nTime,10:00:00,10:00:00\n"
    whole = read(table(header + "".join(f",7,{sample}\n" for sample in SAMPLES)), "CH2")
    assert (astuple(whole.channel)[:3], whole.samples.tolist()) == (("CH2", "A", 50), SAMPLES)


@pytest.mark.parametrize(
    ("stamps", "step", "is_noted"),
    [
        ("23:58|23:59|00:00|00:01", 60, False),
        ("11:59 AM|12:00 PM|12:01 PM", 60, False),
        ("12:00:00|18:00:00|00:00:00|06:00:00", 21600, False),
        ("10:58|10:59|11:00", 1, True),
    ],
)
def test_slow_clocks(table, read, stamps, step, is_noted):
    whole = read(table("time,a\n" + "".join(f"{stamp},1\n" for stamp in stamps.split("|"))))
    assert_allclose(np.diff(whole.times), step)
    assert bool(whole.notes) == is_noted


def test_a_number_is_no_position_where_names_are_numbers(table):
    with pytest.raises(InputError, match="name from '2', '4'"):
        open_recording(table("time,2,4\n" + BODY.replace("\n", ",7\n")), "1")


@pytest.mark.parametrize(
    ("header", "rate"),
    [
        ('# {"sync interval": 2, "sampling rate": 250, "mode": 100}', 250),
        ("# Sampling Rate (Hz):= 250.00", 250),
        ("%Sample Rate = 250.0 Hz", 250),
        ("# gain=2 fs=250 board=3", 250),
        ("# ECG sampled at 0.25 kHz", 250),
        ("SampleRate_Hz,250", 250),
        ("Sampling frequency in kHz;0,25", 250),
        ("Sample rate,250,Hz", 250),
        ("Sample Rate:,2.5 GSa/s", 2.5e9),
        ("Sample rate: 250 mHz", 0.25),
        ("Interval=\t0.004 s", 250),
        ("dt [ms] = 4", 250),
        ("4 msec/sample", 250),
        ("Device,Gain,Sample rate\nbox,2,250", 250),
        ("Heart rate: 72\nBaud rate: 9600", None),
        ("Sample rate: 1,000 Hz", None),
        ("Sample time: 10:00:00", None),
    ],
)
@pytest.mark.parametrize("body", ["a\n0.5\n-1.25\n2\n", "a,b\n0.5,1\n-1.25,1\n2,1\n"])
def test_stated_rates(table, read, header, rate, body):
    if ";" in header:
        body = body.replace(",", ";").replace(".", ",")
    whole = read(table(f"{header}\n{body}"), "a")
    assert (whole.channel.sample_rate, whole.samples.tolist()) == (rate, SAMPLES)
    assert ("1000 Hz is assumed" in whole.notes) == (rate is None)


def test_a_stated_rate_settles_what_stamps_leave_open(table, read):
    assert not read(table("# fs = 100\ntime,a\n0,1\n10,5\n20,2\n")).notes
    arrivals = "".join(f"{n // 5 / 49},{n % 3}\n" for n in range(50))
    assert read(table("# fs = 250\ntime (s),a\n" + arrivals)).channel.sample_rate == 250
    assert "250 Hz is stated" in read(table("# fs = 250\n" + PLAIN)).notes


SETTINGS = ["Record Length,40,", "Sample Interval,2e-3,s", ",,", "Source,{},", "Vertical Units,{},"]


@pytest.mark.parametrize("length", [5, 40, 3000])
@pytest.mark.parametrize("form", ["{0},{t},{a},", "{t},{a},,{0}", "{0},{t},{a},,{1},{t},{b}"])
def test_settings_beside_the_data(table, length, form):
    signal = np.sin(np.arange(length)).round(2)
    blocks = [
        [*"\n".join(SETTINGS).format(*named).split("\n"), *[",,"] * length]
        for named in (("CH2", "V"), ("CH3", "A"))
    ]
    rows = zip(*blocks, signal, strict=False)
    text = "".join(
        form.format(one, two, t=n / 500, a=a, b=-a) + "\n" for n, (one, two, a) in enumerate(rows)
    )
    recordings = open_recordings(table(text), ["all"])
    expected = [("CH2", "V", 500), ("CH3", "A", 500)][: 1 + ("{b}" in form)]
    assert [astuple(one.channel)[:3] for one in recordings] == expected
    assert_array_equal(np.concatenate([c.samples for c in recordings[0].chunks()]), signal)


def test_settings_beside_named_columns(table, read):
    whole = read(table("a (V),,Sample rate,50\n0.5,,Operator,me\n-1.25\n2\n"))
    assert (astuple(whole.channel)[:3], whole.samples.tolist()) == (("a", "V", 50), SAMPLES)


@pytest.mark.parametrize("step", [1, 100, 1000, 20_000, 1_000_000])
@pytest.mark.parametrize("form", ["timestamp,a\n|{}{:09d}", "time (s),a\n|{}.{:09d}"])
def test_even_nanosecond_stamps_are_even(tmp_path, table, read, step, form):
    names, stamp = form.split("|")
    stamps = (divmod(1_700_000_000_999_999_123 + n * step, 10**9) for n in range(1500))
    whole = read(table(names + "".join(f"{stamp.format(*one)},1\n" for one in stamps)))
    with open_writer(tmp_path / "out.csv", whole.channel) as writer:
        writer.write(whole.samples, whole.times)
    for copy in whole, read(writer.path):
        assert (copy.channel.sample_rate, len(copy.samples)) == (1e9 / step, 1500)
        assert "uneven" not in copy.notes


@pytest.mark.parametrize(
    ("name", "stamps"),
    [
        ("time", "23:59:59.0 23:59:59.5 00:00:00.0 00:00:00.5 00:00:01.0 00:00:01.5"),
        ("time", "12:59:59.0 12:59:59.5 1:00:00.0 1:00:00.5 1:00:01.0 1:00:01.5"),
        ("time", "59:59.0 59:59.5 00:00.0 00:00.5 00:01.0 00:01.5"),
        ("t (s)", "86399 86399.5 0 0.5 1 1.5"),
        ("micros", " ".join(str(n * 500_000 % 2**32) for n in range(8587, 8593))),
    ],
)
def test_a_clock_that_starts_again_is_even(table, read, name, stamps):
    whole = read(table(f"{name},a\n" + "".join(f"{stamp},1\n" for stamp in stamps.split())))
    assert (whole.channel.sample_rate, whole.notes) == (2, "")
    assert_allclose(np.diff(whole.times), [0.5] * 5)


def test_a_packet_counter_that_overflows_still_shows_lost_rows(table, read):
    rows = "".join(f"{n % 256},{n % 7}\n" for n in range(900) if n != 512)
    whole = read(table("% Sample Rate = 250 Hz\nsample,a\n" + rows))
    assert (whole.channel.sample_rate, len(whole.samples)) == (250, 900)
    assert np.flatnonzero(np.isnan(whole.samples)).tolist() == [512]


def test_an_unused_column_does_not_stand_in_the_way(table, read):
    path = table("a,b\n" + "1,\n5,\n" * 600)
    assert read(path).channel.name == "a"
    (only,) = open_recordings(path, ["all"])
    assert "'b' has no samples" in only.notes[-1]
    assert "empty until line 1201" in read(table("1,\n5,\n" * 600 + "2,3\n")).notes


@pytest.mark.parametrize("form", ["{!r}", "{:+.6E}", '"{:.3f}"'])
@pytest.mark.parametrize("stamp", ["{}e-2", "2024-03-04T10:00:00.{:03}+01:00", "10:00:00.{:03}"])
def test_plain_blocks_and_single_rows_give_the_same_values(table, read, form, stamp):
    cells = [form.format(value) for value in np.random.default_rng(0).normal(size=200).tolist()]
    text = "time,a\n" + "".join(f"{stamp.format(n)},{cell}\n" for n, cell in enumerate(cells))
    plain, by_row = read(table(text)), read(table(text + "# a remark\n"))
    for whole in plain, by_row:
        assert whole.samples.tolist() == [float(cell.strip('"')) for cell in cells]
    assert_array_equal(plain.times, by_row.times)


def test_a_file_that_changes_after_opening(table):
    recording = open_recording(table(PLAIN))
    table(PLAIN + "0.03,7\n")
    assert_array_equal(next(recording.chunks()).samples, SAMPLES)
    table(PLAIN.removesuffix("0.02,2\n"))
    with pytest.raises(InputError, match="shrunk"):
        list(recording.chunks())


def test_memory_does_not_grow_with_length(table):
    peaks = []
    for length in 20_000, 80_000:
        path = table("time,a\n" + "".join(f"{n / 100},{n % 7}\n" for n in range(length)))
        tracemalloc.start()
        assert sum(len(chunk.samples) for chunk in open_recording(path).chunks()) == length
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 200_000
