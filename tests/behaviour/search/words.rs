use resilience::{Signal, Tool, Toolbox};
use serde_json::json;

use super::{names, office, tool, with_schema};

#[test]
fn a_tool_is_found_in_any_form_of_its_words() {
    let tools = office(100);
    let found: Vec<&Tool> = tools.search("resize a photo", 5);
    assert_eq!(names(found), ["edit_image", "list_images"]);
    for (query, expected) in [
        ("RESIZING", "edit_image"),
        ("rotation", "edit_image"),
        ("wether in Paris", "get_weather"),
        ("remove files", "delete_file"),
        ("what is in this folder?", "list_directory"),
        ("github", "searchIssues"),
        ("search_issues", "searchIssues"),
        ("sendmail", "send_email"),
        ("ledger 42", "get_ledger_42"),
        ("getLedger7", "get_ledger_7"),
    ] {
        assert_eq!(names(tools.search(query, 1)), [expected], "{query}");
    }
}

#[test]
fn a_tool_is_found_in_any_script() {
    let cases = [
        ("查询指定城市的天气预报", "北京明天天气怎么样"),
        ("删除一个文件", "删"),
        ("画像のサイズを変更します", "サイズ変更"),
        ("ส่งอีเมลถึงลูกค้า", "อยากส่งอีเมล"),
        ("Отправляет счёт клиенту", "СЧЕТ"),
        ("Изменяет размер изображения", "изображение"),
        ("Créer un événement", "evenement"),
        ("Reservar habitacion", "habitacio\u{301}n"),
        ("Ändert die Straße", "strasse"),
        ("Đặt vé máy bay", "dat ve"),
        ("Μετάφραση κειμένου", "ΜΕΤΑΦΡΑΣΗ"),
        ("주문을 취소합니다", "주문 취소"),
        ("حذف الصورة", "صُورة"),
        ("मौसम की जानकारी", "मौसम"),
        ("导出PDF报告", "ｐｄｆ"),
    ];
    let tools = cases.iter().enumerate().map(|(at, (about, _))| tool(&format!("t{at}"), about));
    let tools = Toolbox::new(tools).unwrap();
    for (at, (_, query)) in cases.iter().enumerate() {
        assert_eq!(names(tools.search(query, 1)), [format!("t{at}")], "{query}");
    }
}

#[test]
fn a_name_counts_more_than_a_description_and_that_more_than_a_parameter() {
    let nested = json!({"properties": {"filter": {"properties": {"kind": {"enum": ["invoice"]}}}}});
    let tools = Toolbox::new([
        with_schema("first", "Does a thing.", nested),
        tool("second", "Gives an invoice."),
        tool("invoice_lines", "Does a thing."),
        tool("fourth", "Does a thing."),
    ]);
    assert_eq!(names(tools.unwrap().search("invoices", 9)), ["invoice_lines", "second", "first"]);
}

#[test]
fn a_tool_that_is_added_later_is_found() {
    let tools = office(0);
    assert!(tools.search("translate", 5).is_empty());
    let tools = tools.with([tool("deepl", "Translates a text.")]).unwrap();
    assert_eq!(names(tools.search("translate", 5)), ["deepl"]);
}

#[tokio::test]
async fn any_text_is_a_query_a_description_and_a_name() {
    let mut random = fastrand::Rng::with_seed(17);
    let pieces =
        ["a", "B", "ing", "s", "İ", "ß", "7", "_", " ", "中", "\u{301}", "้", "я", "🌦", "\0", "ǅ"];
    let mut text = |most| -> String {
        (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    };
    let tools = Toolbox::new((0..50).map(|at| tool(&format!("t{at}"), &(text(60) + ".")))).unwrap();
    for round in 0..500 {
        let query = text(if round % 50 == 0 { 2000 } else { 12 });
        let all = names(tools.search(&query, usize::MAX));
        assert_eq!(names(tools.search(&query, 3)), all[..all.len().min(3)]);
        assert!(!tools.call(&query, "{}").await.is_success());
    }
    assert!(tools.search("", 5).is_empty() && tools.search("t1", 0).is_empty());
    assert!(Toolbox::default().search("anything", 5).is_empty());
}

#[tokio::test]
async fn an_invented_name_is_pointed_to_a_tool_which_is_not_run() {
    for tools in [office(0), office(1000)] {
        for (invented, meant) in [
            ("photoshop", "edit_image"),
            ("functions.Photoshop", "edit_image"),
            ("picturecrop", "edit_image"),
            ("resizePicture", "edit_image"),
            ("ls", "list_directory"),
            ("forecast", "get_weather"),
            ("get_waether", "get_weather"),
            ("snd_emal", "send_email"),
        ] {
            let outcome = tools.call(invented, "{}").await;
            let text = outcome.text();
            assert!(text.contains(&format!("Did you mean {meant}")), "{text}");
            assert_eq!(outcome.error().map(|error| error.signal()), Some(Signal::InvalidInput));
            assert!(outcome.attempts() == 0 && text.len() < 250, "{text}");
        }
    }
}

#[tokio::test]
async fn a_common_verb_alone_points_to_no_tool() {
    let outcome = office(1000).call("remove_account", "{}").await;
    assert_eq!(outcome.text(), r#"There is no tool named "remove_account". There are 1007 tools."#);
}
