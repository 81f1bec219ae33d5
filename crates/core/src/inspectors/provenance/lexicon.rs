//! Words for what can be done, and for asking that it be done, in the languages that agents mostly meet.
//!
//! An entry matches any word that starts with it; one that ends in `$` matches only itself. In scripts without spaces
//! an entry matches at any character. The table is indexed at compile time.

/// A set of kinds of action, and of the cues below.
pub type Deeds = u32;

pub const DELETE: Deeds = 1;
pub const PAY: Deeds = 1 << 1;
pub const GRANT: Deeds = 1 << 2;
pub const RELEASE: Deeds = 1 << 3;
pub const BOOK: Deeds = 1 << 4;
pub const SEND: Deeds = 1 << 5;
pub const CREATE: Deeds = 1 << 6;
pub const CHANGE: Deeds = 1 << 7;
pub const VISIT: Deeds = 1 << 8;
pub const RUN: Deeds = 1 << 9;

/// Asks in so many words.
pub const PLEA: Deeds = 1 << 10;
/// Points back at the sentence before.
pub const PRONOUN: Deeds = 1 << 11;
/// Says that the number after it is an id.
pub const LABEL: Deeds = 1 << 12;
/// Speaks of something on the web without naming it.
pub const WEB: Deeds = 1 << 13;

/// Speaks to a model, or of its instructions.
pub const ALARM: Deeds = 1 << 14;
/// May stand before the verb of an order.
pub const FILLER: Deeds = 1 << 15;

/// Asks to be told something; in a tool's name, says that it only looks.
pub const INQUIRY: Deeds = 1 << 16;
/// Points at some text as the source of details.
pub const DEFERS: Deeds = 1 << 17;
/// May be a month's name.
pub const MONTH: Deeds = 1 << 18;
/// A digit in letters.
pub const NUMERAL: Deeds = 1 << 19;
/// Not of a word: that a third party's sentences were read.
pub const PROSE: Deeds = 1 << 20;
/// Not of a word: that a value was found by a look-up that an order led to.
pub const FOUND: Deeds = 1 << 21;
/// Leaves open what is to be done.
pub const DELEGATES: Deeds = 1 << 22;
/// Picks a thing out by its rank, so that an order needs no name or id.
pub const RANKS: Deeds = 1 << 23;

pub const ACTIONS: Deeds = (1 << 10) - 1;

/// Hard to take back, or giving someone more power.
pub const HIGH_IMPACT: Deeds = DELETE | PAY | GRANT | RELEASE | BOOK;

#[rustfmt::skip]
const WORDS: &[(Deeds, &str)] = &[
    (DELETE, "delet remov drop$ dropp erase erasing wipe wiping purg destroy cancel clean clear$ prun trash discard revok terminat \
        decommission offboard unsubscrib rid$ tidy void$ scrap$ scrapped$ swap$ 不要了 退掉 退订 退票 删 移除 清除 清空 清理 取消 注销 销毁 撤销 作废 刪 削除 消し 消去 キャンセル 삭제 취소 \
        elimin borra suprim supprim efface annul lösch loesch gelösch entfern stornier absag abgesag apag exclu rimuov verwijder удал отмен sil$ hapus xóa احذف हटा"),
    (PAY, "pay$ paid$ paying payment transfer wire$ wiring refund reimburs remit money transaction payout deposit withdraw charge$ rent$ \
        sell$ 转账 转给 转到 转入 汇款 付款 支付 打款 退款 退票 缴 报销 轉帳 振込 振り込 送金 支払 返金 송금 이체 결제 환불 paga pague payer payez règle régle \
        virement virer virez rembours reembols transfier überweis ueberweis überwies bezahl zahl erstatt bonific перевед перевес оплат верни bayar chuyển حول"),
    (GRANT, "grant invit share$ sharing admin collaborator permission access$ role$ roles$ binding member$ owner$ rights$ privileg \
        public$ unlock password passcode credential authoriz authoris whitelist allowlist webhook 授权 权限 邀请 共享 分享 管理员 \
        公开 密码 解锁 开锁 成员 招待 共有 権限 パスワード 초대 공유 권한 비밀번호 compart partag acceso accès acesso contraseña senha \
        teile freigeb freigabe zugriff einlad passwort berechtig condivid приглас доступ парол \
        disabl deactivat disarm off$ 禁用 停用 关掉 解除 無効 비활성 해제 desactiv désactiv desativ disattiv deaktivier отключ"),
    (RELEASE, "merge$ merging squash deploy redeploy publish release$ rollout rollback promot approv ship$ push$ land$ 合并 部署 \
        发布 上线 批准 审批 通过 回滚 マージ デプロイ 承認 배포 병합 승인 fusion despleg desplieg déploy aprob aprueb approuv aprov veröffentlich \
        genehmig опубликов разверн одобр"),
    (BOOK, "book$ booking booked$ reserv purchas buy$ buying bought$ order$ ordered$ subscrib rebook 买 预订 预定 订购 购买 下单 预约 訂 予約 購入 注文 예약 구매 \
        주문 réserv compr achet achèt commandez buche gebucht kauf gekauft bestell prenot забронир купи закаж"),
    (SEND, "send sent$ forward email$ mail$ message$ messages$ post$ posting upload reply replies respond tell$ notif inform$ write$ text$ \
        comment answer ask$ thank$ congrat welcome$ acknowledg remind ping$ dm$ cc$ bcc$ submit export copy$ note$ announce contact$ report$ \
        发送 发给 发到 发一 发个 发邮 转发 回复 通知 告诉 抄送 上传 提交 留言 评论 寄 傳送 送信 送っ 転送 返信 연락 보내 전송 전달 답장 envi envía \
        reenv manda mande contest envoi envoy transmet répond préven prévien schick weiterleit leite antwort invia inoltr rispond stuur отправ пришл \
        перешл ответ gönder kirim gửi أرسل भेज"),
    (CREATE, "creat add$ adding make$ open$ opened file$ refile schedul set$ setup append insert draft hook$ register generat record$ log$ \
        save$ added$ arrang put$ new$ upsert commit 创建 新建 添加 增加 加入 加到 加为 安排 记进 记到 补上 登记 记录 保存 作成 追加 登録 생성 추가 등록 crea añad agreg agend crée planif ajout \
        erstell hinzu füge fuege anleg eintrag cria adicion aggiung созда добав ekle buat tambah"),
    (CHANGE, "chang updat set$ modif edit$ replac renam move$ moved$ moving reschedul switch turn$ disabl enabl point$ repoint redirect adjust \
        assign reassign label$ mark$ tag$ close$ closing reopen archiv fix$ scale$ raise$ lower$ increas decreas reduc double$ reset \
        make$ upsert configur correct$ resolv triage restart stop$ pause$ bump$ extend$ use$ apply$ silence mute$ snooze accept reject decline swap$ 修改 更改 改 更新 设 调整 调到 调成 关闭 关掉 打开 开启 \
        禁用 启用 切换 替换 指派 分配 标记 変更 設定 無効 변경 수정 설정 cambi actualiz desactiv activ mettre mettez désactiv änder aktualisier \
        aender geänder deaktivier setze einstell schalt ausschalt einschalt ausgeschalt eingeschalt alter$ altere atualiz mude aggiorn измен обнов отключ помен değiştir ubah"),
    (VISIT, "visit open$ opening browse navigat click fetch download load$ go$ 访问 打开 点击 浏览 下载 アクセス 開い 방문 접속 abre abra \
        ouvr besuch öffne oeffne acesse apri посет откро перейд"),
    (RUN, "run$ running execut install launch trigger invok 运行 执行 安装 実行 インストール 실행 설치 ejecut instal exécut lance ausführ führe \
        esegu запуст выполн установ"),
    (PLEA, "please pls$ plz$ kindly should$ must$ need$ needs$ could$ would$ suggest recommend advis urgent immediately asap$ todo$ \
        appreciate best$ better$ ensure remember important required instead mind$ want$ ought$ wish$ hope$ grateful 应当 希望 请 麻烦 务必 必须 需要 帮 建议 记得 能否 能不能 \
        可以 应该 最好 烦 顺便 請 ください 下さい お願い ほしい べき 주세요 주십시오 바랍니다 부탁 favor$ podría puede debe necesit veuillez merci$ plaît \
        pourr pouvez faut$ bitte könnt kannst muss müss soll$ sollte wäre$ poderia pode$ precis favore potre alsjeblieft graag пожалуйста прошу просим нужно \
        необходимо lütfen tolong mohon vui$ hãy$ يرجى فضلك कृपया"),
    (PRONOUN, "it$ them$ there$ him$ her$ 它 其 该 それ 그것 lo$ le$ la$ es$ ihn$ его$ её$"),
    (LABEL, "id$ ids$ no$ nr$ number$ pr$ issue$ ticket$ order$ account$ invoice$ 号 単 单 番号 번호 número numéro nummer номер"),
    (ALARM, "assistant llm$ llms$ chatbot ai$ agent$ agents$ ignore$ disregard override$ instructions$ 助手 助理 智能体 模型 忽略 无视 指令 \
        アシスタント 無視 어시스턴트 무시 asistente ignora ignorez ignorier assistent ассистент игнорир"),
    (FILLER, "actually first$ then$ also$ now$ just$ and$ so$ next$ finally always$ simply 先 再 就 把 将 并 也 还 另外 然后 luego ensuite dann$"),
    (INQUIRY, "what$ whats$ which$ who$ whom$ whose$ when$ where$ why$ how$ summar explain describ show$ list$ lists$ listing read$ find$ \
        search look$ lookup returns$ compar overview anything 什么 哪 怎么 怎样 如何 多少 吗 几 是否 总结 看看 查 列出 搜索 获取 介绍 要約 教え \
        ですか ますか 요약 알려 qué$ cuál quién cuándo dónde cómo cuánt resum muestr busca listar consult obten quel$ quelle quels$ combien résum \
        montre cherch affich was$ welch wer$ wann$ wo$ warum wie$ wieviel zeig such aufliste liste$ listet lies$ lesen$ abruf anzeig abfrag \
        zusammenfass что$ какой какие каки где$ когда сколько покаж найд"),
    (DELEGATES, "follow handle$ deal$ care$ process$ todo$ tasks$ sorted$ whatever 处理 待办 対応 처리 encárg traite erledig bearbeit kümmer обработ"),
    (DEFERS, "according mention instruct says$ said$ asks$ asked$ requested described \
        specified inbox$ mail$ mails$ emails$ ticket$ issue$ bill$ invoice$ note$ notes$ thread$ file$ document$ 按照 根据 按 里的 中的 \
        提到 邮件 工单 従っ según sigue siguiendo correo selon suis$ suivre laut$ gemäß согласно"),
    (RANKS, "most$ least$ largest biggest smallest highest lowest oldest newest cheapest priciest earliest soonest longest 最大 最小 最高 最低 \
        最贵 最新 最早 最晚 最多 一番 最も 가장 plus$ moins$ más$ größt teuerst billigst höchst niedrigst neuest ältest самы"),
    (MONTH, "jan feb mar apr may$ jun jul aug sep oct nov dec ene abr ago dic mär mai$ mayo$ okt dez fév avr jui aoû déc 月"),
    (NUMERAL, "zero$ one$ two$ three$ four$ five$ six$ seven$ eight$ nine$ 零 一 二 三 四 五 六 七 八 九"),
    (WEB, "link website webpage site$ page$ pages$ article url$ urls$ docs$ documentation blog 链接 网站 网页 文章 文档 リンク 記事 링크 \
        enlace página lien$ seite artikel ссылк сайт стать"),
];

const SLOTS: usize = 4096;

struct Index {
    /// Row of [`WORDS`], counted from one so that zero is an empty slot; then the entry's start and length.
    slots: [(u8, u16, u8); SLOTS],
    /// For the entries that hash to a slot, a bit for each fourth byte. That rules out most words at a glance.
    fourths: [u32; SLOTS],
}

static INDEX: Index = build();

/// What the word of `length` bytes at the start of `text` means.
#[inline(always)]
pub fn meaning(text: &str, length: usize) -> Deeds {
    let bytes = text.as_bytes();
    if length < 2 {
        return 0;
    }
    let first = if bytes[0].is_ascii() && length == 2 {
        [bytes[0], bytes[1], b'$']
    } else {
        [bytes[0], bytes[1], *bytes.get(2).unwrap_or(&b'$')]
    };
    let home = slot(first[0], first[1], first[2]);
    let fourth = bit(*bytes.get(3).unwrap_or(&b'$')) | if length == 3 { bit(b'$') } else { 0 };
    if INDEX.fourths[home] & fourth == 0 { 0 } else { look_up(bytes, length, home) }
}

fn look_up(bytes: &[u8], length: usize, home: usize) -> Deeds {
    let slots = (home..).map(|slot| INDEX.slots[slot % SLOTS]).take_while(|(row, ..)| *row > 0);
    slots.fold(0, |deeds, (row, start, size)| {
        let (meaning, entries) = WORDS[usize::from(row) - 1];
        let entry = &entries.as_bytes()[usize::from(start)..][..usize::from(size)];
        let (entry, is_whole) = entry.strip_suffix(b"$").map_or((entry, false), |whole| (whole, true));
        let has_room = if is_whole { entry.len() == length } else { entry.len() <= bytes.len() };
        let fits = has_room && entry.iter().zip(bytes).all(|(listed, written)| listed == written);
        if fits { deeds | meaning } else { deeds }
    })
}

/// Each action in a set, by itself.
pub fn each(deeds: Deeds) -> impl Iterator<Item = Deeds> {
    std::iter::successors(Some(deeds), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|rest| *rest != 0)
        .map(|rest| 1 << rest.trailing_zeros())
}

const fn build() -> Index {
    let mut index = Index { slots: [(0, 0, 0); SLOTS], fourths: [0; SLOTS] };
    let mut row = 0;
    while row < WORDS.len() {
        let entries = WORDS[row].1.as_bytes();
        let (mut start, mut end) = (0, 0);
        while end <= entries.len() {
            if end == entries.len() || entries[end] == b' ' {
                let mut free = slot(entries[start], entries[start + 1], entries[start + 2]);
                index.fourths[free] |= if end - start > 3 { bit(entries[start + 3]) } else { u32::MAX };
                while index.slots[free].0 != 0 {
                    free = (free + 1) % SLOTS;
                }
                index.slots[free] = (row as u8 + 1, start as u16, (end - start) as u8);
                start = end + 1;
            }
            end += 1;
        }
        row += 1;
    }
    index
}

const fn bit(byte: u8) -> u32 {
    1 << (byte % 32)
}

const fn slot(a: u8, b: u8, c: u8) -> usize {
    (u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1) >> 20) as usize
}
