//! Reads the same table as three programs would save it.

use essai_table::{Error, Table};

fn total_price(saved: &str) -> Result<f64, Error> {
    let mut table = Table::new(saved.as_bytes(), &["item", "unit_price"])?;
    let (price, mut total) = (table.require(&["unit_price"])?, 0.0);
    while let Some(row) = table.next_row()? {
        total += row.number(price)?;
    }
    Ok(total)
}

fn main() -> Result<(), Error> {
    let pandas = ",item,unit_price\n0,scan,1200.5\n1,swab,4\n";
    let excel = "Prices;\r\n;\r\nItem;Unit price\r\nscan;1.200,50 €\r\nswab;4,00 €\r\n";
    let r = "\"item\" \"unit.price\"\n\"1\" \"scan\" 1200.5\n\"2\" \"swab\" 4\n";
    for saved in [pandas, excel, r] {
        assert_eq!(total_price(saved)?, 1204.5);
    }
    if let Err(error) = total_price("item,unit_price\nscan,ask\n") {
        println!("{error}");
    }
    Ok(())
}
